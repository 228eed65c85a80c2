//! Starts the workers, and stops them without dropping a request.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rsedge_table::LiveTable;
use tokio::sync::{Semaphore, watch};

use crate::accept::{Acceptor, Inbox};
use crate::worker::{self, Phase, Shared};
use crate::{Config, ListenAddress, Metrics, Observers, socket};

/// The running data plane. Its threads end when this is dropped.
pub struct Proxy {
    addresses: Vec<(String, SocketAddr)>,
    phase: watch::Sender<Phase>,
    /// Closes when the listeners have.
    accepting: watch::Sender<()>,
    /// One permit for each client connection that may still be opened.
    slots: Arc<Semaphore>,
    capacity: u32,
    metrics: Arc<Metrics>,
}

impl Proxy {
    pub fn start(config: Config, table: LiveTable, observers: Observers) -> Result<Self, StartError> {
        let (mut listeners, mut udp_sockets) = (Vec::new(), Vec::new());
        let mut addresses = Vec::new();
        for (index, entry_point) in config.entry_points.iter().enumerate() {
            let (name, address) = (&entry_point.name, entry_point.address);
            let failed = |source| StartError::Listen { name: name.clone(), address, source };
            let bound = if entry_point.udp {
                udp_sockets.push_mut((index, socket::listen_udp(address).map_err(failed)?)).1.local_addr()
            } else {
                listeners
                    .push_mut((index, socket::listen(address, config.limits.body_timeout).map_err(failed)?))
                    .1
                    .local_addr()
            };
            addresses.push((name.clone(), bound.map_err(failed)?));
        }

        let capacity = config.limits.connections;
        let slots = Arc::new(Semaphore::new(capacity as usize));
        let (phase, accepting) = (watch::Sender::new(Phase::Serving), watch::Sender::new(()));
        let (inboxes, arrivals): (Vec<_>, Vec<_>) = (0..config.workers.get()).map(|_| Inbox::new()).unzip();
        let ports = addresses.iter().map(|(_, address)| address.port()).collect();
        let shared = Arc::new(Shared::new(config, table.clone(), ports, observers)?);

        // The first worker also accepts, so that one worker alone needs no hand-over between threads.
        let mut acceptor = Some(Acceptor {
            listeners,
            udp_sockets,
            inboxes,
            slots: slots.clone(),
            table,
            running: accepting.subscribe(),
        });
        for (number, arrivals) in arrivals.into_iter().enumerate() {
            worker::spawn(number, shared.clone(), arrivals, phase.subscribe(), acceptor.take())
                .map_err(StartError::Worker)?;
        }
        Ok(Self { addresses, phase, accepting, slots, capacity, metrics: shared.metrics.clone() })
    }

    /// Each entry point's name, and the address that it is bound to.
    pub fn addresses(&self) -> &[(String, SocketAddr)] {
        &self.addresses
    }

    pub fn metrics(&self) -> Arc<Metrics> {
        self.metrics.clone()
    }

    /// Keeps accepting for `delay` while clients are sent elsewhere, then waits up to `drain` for the
    /// open connections. Returns how many were still open.
    pub async fn shut_down(self, delay: Duration, drain: Duration) -> usize {
        self.phase.send_replace(Phase::Leaving);
        tokio::time::sleep(delay).await;
        self.phase.send_replace(Phase::Draining);

        let deadline = tokio::time::Instant::now() + drain;
        let _ = tokio::time::timeout_at(deadline, self.accepting.closed()).await;
        drop(tokio::time::timeout_at(deadline, self.slots.acquire_many(self.capacity)).await);
        self.capacity as usize - self.slots.available_permits()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("entry point {name} cannot listen on {address} (choose another address with --listen {name}=:PORT)")]
    Listen { name: String, address: ListenAddress, source: io::Error },
    #[error("cannot start a worker")]
    Worker(#[source] io::Error),
    #[error("cannot set up TLS")]
    Tls(#[from] rustls::Error),
    #[error("cannot make a self-signed certificate")]
    SelfSigned(#[from] rcgen::Error),
}
