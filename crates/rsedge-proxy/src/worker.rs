//! A worker: one thread, one runtime and one pool. Nothing that a request touches leaves it.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use rsedge_table::LiveTable;
use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::spawn_local;

use crate::accept::{Acceptor, Arrival};
use crate::cork::Outbox;
use crate::observe::Meters;
use crate::request::SpoolSpace;
use crate::tunnel::Occupancy;
use crate::upstream::{Dialer, LoopGuard, Pool};
use crate::{Config, Limits, Metrics, Observers, StartError, client, filter};

const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Serving,
    /// Still accepting, but asking clients not to reuse their connections.
    Leaving,
    /// No longer accepting, and closing connections as they fall idle.
    Draining,
}

/// What all workers read.
pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) table: LiveTable,
    /// The port that each entry point is bound to.
    pub(crate) ports: Vec<u16>,
    pub(crate) tls: client::tls::Acceptors,
    pub(crate) dialer: Dialer,
    pub(crate) loops: LoopGuard,
    pub(crate) occupancy: Occupancy,
    pub(crate) filters: filter::State,
    pub(crate) spool: Arc<SpoolSpace>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) observers: Observers,
}

impl Shared {
    pub(crate) fn new(
        config: Config,
        table: LiveTable,
        ports: Vec<u16>,
        observers: Observers,
    ) -> Result<Self, StartError> {
        let (tls, dialer) = (client::tls::Acceptors::new(table.clone())?, Dialer::new(&config));
        let (filters, spool) = (filter::State::new(&config), SpoolSpace::new(&config.limits));
        Ok(Self {
            metrics: Metrics::new(config.workers.get()),
            observers,
            config,
            table,
            ports,
            tls,
            dialer,
            loops: LoopGuard::new(),
            occupancy: Occupancy::default(),
            filters,
            spool,
        })
    }
}

pub(crate) struct Worker {
    pub(crate) shared: Arc<Shared>,
    pub(crate) pool: Pool,
    pub(crate) meters: Meters,
    pub(crate) outbox: Rc<Outbox>,
    /// A copy for each worker, because cloning it writes to a reference count.
    pub(crate) host_name: HeaderValue,
    pub(crate) phase: Cell<Phase>,
    pub(crate) phase_changed: Notify,
}

impl Worker {
    pub(crate) fn limits(&self) -> &Limits {
        &self.shared.config.limits
    }

    async fn run(self: Rc<Self>, mut arrivals: mpsc::UnboundedReceiver<Arrival>, mut phase: watch::Receiver<Phase>) {
        spawn_local(self.outbox.clone().run());
        let mut sweep = tokio::time::interval(SWEEP_INTERVAL);
        sweep.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(arrival) = arrivals.recv() => drop(spawn_local(client::serve(self.clone(), arrival))),
                _ = sweep.tick() => {
                    self.pool.sweep(self.limits().backend_idle_timeout);
                    self.meters.sweep();
                    (self.shared.config.reclaim_memory)();
                }
                changed = phase.changed() => {
                    if changed.is_err() {
                        return;
                    }
                    self.phase.set(*phase.borrow_and_update());
                    self.phase_changed.notify_waiters();
                }
            }
        }
    }
}

/// Returns once the worker runs.
pub(crate) fn spawn(
    number: usize,
    shared: Arc<Shared>,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    phase: watch::Receiver<Phase>,
    acceptor: Option<Acceptor>,
) -> io::Result<()> {
    let (report, started) = std::sync::mpsc::channel();
    std::thread::Builder::new().name(format!("worker-{number}")).spawn(move || {
        let host_name = HeaderValue::from_str(&shared.config.host_name).unwrap_or(HeaderValue::from_static("rsedge"));
        let (pool, phase_changed) = (Pool::default(), Notify::new());
        let meters = Meters::new(shared.metrics.clone(), number, &shared.config.entry_points);
        let worker = Rc::new(Worker {
            shared,
            pool,
            meters,
            outbox: Rc::default(),
            host_name,
            phase: Cell::new(Phase::Serving),
            phase_changed,
        });
        let start = || {
            let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
            if let Some(acceptor) = acceptor {
                runtime.block_on(async { acceptor.start(&worker, phase.clone()) })?;
            }
            Ok(runtime)
        };
        match start() {
            Ok(runtime) => {
                let _ = report.send(Ok(()));
                runtime.block_on(worker.run(arrivals, phase));
            }
            Err(error) => drop(report.send(Err(error))),
        }
    })?;
    started.recv().map_err(io::Error::other)?
}
