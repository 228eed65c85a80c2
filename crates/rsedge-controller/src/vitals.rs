//! How the controller is doing, for metrics.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Clones share their state.
#[derive(Clone, Default)]
pub struct Vitals(Arc<Mutex<Reading>>);

#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// Tables that were swapped in.
    pub builds: u64,
    /// All the time spent on working out whether and how the table changes.
    pub build_time: Duration,
    /// Diagnostics that close or drop a route.
    pub refusals: usize,
    pub warnings: usize,
    /// `None` if ACME is off.
    pub acme: Option<AcmeReading>,
    pub(crate) leads_until: Option<Instant>,
}

#[derive(Clone, Copy, Default)]
pub struct AcmeReading {
    /// This replica's attempts to get a certificate, by how they ended.
    pub issued: u64,
    pub failed: u64,
    /// The certificates that it keeps, which are none unless it leads.
    pub ready: usize,
    pub pending: usize,
    pub failing: usize,
}

impl Reading {
    /// Whether this replica holds the Lease.
    pub fn leads(&self) -> bool {
        self.leads_until.is_some_and(|until| Instant::now() < until)
    }
}

impl Vitals {
    pub fn read(&self) -> Reading {
        self.update(|reading| *reading)
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut Reading) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
