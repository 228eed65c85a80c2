//! Accepts connections, and hands each to the worker that has the fewest.

use std::borrow::Cow;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rsedge_table::{LiveTable, Port};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

use crate::tunnel::ports::{self, Ports};
use crate::tunnel::udp;
use crate::worker::{Phase, Worker};
use crate::{EntryPoint, socket};

/// After a restart on a host port, a short wait in the backlog beats a 503.
const FIRST_TABLE_WAIT: Duration = Duration::from_secs(3);
/// A listener stays readable while `accept` fails for want of descriptors, so trying at once would spin.
const EXHAUSTED_PAUSE: Duration = Duration::from_millis(50);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Acceptor {
    /// Each with the index of its entry point.
    pub(crate) listeners: Vec<(usize, std::net::TcpListener)>,
    pub(crate) udp_sockets: Vec<(usize, std::net::UdpSocket)>,
    pub(crate) inboxes: Vec<Inbox>,
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) table: LiveTable,
    /// Dropped when the listeners are closed.
    pub(crate) running: watch::Receiver<()>,
}

impl Acceptor {
    /// Registers the listeners with the current runtime, and starts to serve them.
    pub(crate) fn start(self, worker: &Rc<Worker>, mut phase: watch::Receiver<Phase>) -> io::Result<()> {
        for (entry_point, socket) in self.udp_sockets {
            spawn_local(udp::serve(worker.clone(), Door::EntryPoint(entry_point), UdpSocket::from_std(socket)?));
        }
        let register = |(entry_point, listener)| Ok((entry_point, TcpListener::from_std(listener)?));
        let listeners = self.listeners.into_iter().map(register).collect::<io::Result<_>>()?;
        let mut doors = Doors {
            listeners,
            ports: Ports::new(worker.clone()),
            inboxes: self.inboxes,
            slots: self.slots,
            turn: 0,
            warned: None,
        };
        spawn_local(async move {
            let serve = async {
                let deadline = Instant::now() + FIRST_TABLE_WAIT;
                while self.table.load().is_none() && Instant::now() < deadline {
                    sleep(Duration::from_millis(5)).await;
                }
                doors.serve().await
            };
            tokio::select! {
                () = serve => {}
                _ = phase.wait_for(|phase| *phase == Phase::Draining) => {}
            }
            doors.close();
            drop(self.running);
        });
        Ok(())
    }
}

/// The way to one worker.
pub(crate) struct Inbox {
    sender: mpsc::UnboundedSender<Arrival>,
    /// Each of the worker's connections holds a clone.
    load: Arc<()>,
}

impl Inbox {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Arrival>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self { sender, load: Arc::new(()) }, receiver)
    }
}

pub(crate) struct Arrival {
    pub(crate) stream: std::net::TcpStream,
    pub(crate) peer: SocketAddr,
    pub(crate) door: Door,
    pub(crate) slot: Slot,
}

/// Where a connection or a datagram came in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Door {
    /// An index into [`crate::Config::entry_points`].
    EntryPoint(usize),
    Port(Port),
}

impl Door {
    pub(crate) fn name(self, entry_points: &[EntryPoint]) -> Cow<'_, str> {
        match self {
            Self::EntryPoint(index) => (&entry_points[index].name).into(),
            Self::Port(port) => port.name().into(),
        }
    }
}

/// Counts a connection, for the limit, the choice of worker and shutdown, until it is dropped.
pub(crate) struct Slot {
    _permit: OwnedSemaphorePermit,
    _load: Arc<()>,
}

struct Doors {
    listeners: Vec<(usize, TcpListener)>,
    ports: Ports,
    inboxes: Vec<Inbox>,
    slots: Arc<Semaphore>,
    /// Rotates, so that no listener starves and equally loaded workers take turns.
    turn: usize,
    warned: Option<Instant>,
}

impl Doors {
    async fn serve(&mut self) {
        let mut look = tokio::time::interval(ports::POLL_INTERVAL);
        look.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            if self.slots.available_permits() == 0 {
                self.warn("the limit of --max-connections is reached");
            }
            let Ok(permit) = self.slots.clone().acquire_owned().await else { return };
            let (door, accepted) = poll_fn(|cx| {
                while look.poll_tick(cx).is_ready() {
                    self.ports.follow_table();
                }
                self.poll_accept(cx)
            })
            .await;
            match accepted.and_then(|(stream, peer)| Ok((stream.into_std()?, peer))) {
                Ok((stream, peer)) => self.deliver(stream, peer, door, permit),
                Err(error) if socket::is_exhaustion(&error) => {
                    self.warn(&error.to_string());
                    sleep(EXHAUSTED_PAUSE).await;
                }
                // That one connection failed while it waited in the backlog.
                Err(_) => {}
            }
        }
    }

    /// Serves what is in the backlogs, which closing the listeners would reset.
    fn close(mut self) {
        for (entry_point, listener) in std::mem::take(&mut self.listeners) {
            let Ok(listener) = listener.into_std() else { continue };
            while let Ok(permit) = self.slots.clone().try_acquire_owned()
                && let Ok((stream, peer)) = listener.accept()
                && stream.set_nonblocking(true).is_ok()
            {
                self.deliver(stream, peer, Door::EntryPoint(entry_point), permit);
            }
        }
    }

    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<(Door, io::Result<(TcpStream, SocketAddr)>)> {
        // The table's ports have one turn between them.
        for index in rotation(self.listeners.len() + 1, self.turn) {
            let accepted = match self.listeners.get(index) {
                Some((entry_point, listener)) => {
                    listener.poll_accept(cx).map(|accepted| (Door::EntryPoint(*entry_point), accepted))
                }
                None => self.ports.poll_accept(cx, self.turn).map(|(port, accepted)| (Door::Port(port), accepted)),
            };
            if accepted.is_ready() {
                return accepted;
            }
        }
        Poll::Pending
    }

    fn deliver(&mut self, stream: std::net::TcpStream, peer: SocketAddr, door: Door, permit: OwnedSemaphorePermit) {
        self.turn = self.turn.wrapping_add(1);
        let inboxes = rotation(self.inboxes.len(), self.turn).map(|index| &self.inboxes[index]);
        if let Some(inbox) = inboxes.min_by_key(|inbox| Arc::strong_count(&inbox.load)) {
            let slot = Slot { _permit: permit, _load: inbox.load.clone() };
            // A worker is gone only when the process is ending.
            let _ = inbox.sender.send(Arrival { stream, peer, door, slot });
        }
    }

    fn warn(&mut self, cause: &str) {
        if self.warned.is_none_or(|at| at.elapsed() > WARNING_INTERVAL) {
            self.warned = Some(Instant::now());
            tracing::warn!("New connections wait until others close: {cause}.");
        }
    }
}

/// Every index below `len`, starting at `turn`.
pub(crate) fn rotation(len: usize, turn: usize) -> impl Iterator<Item = usize> + Clone {
    let first = turn.checked_rem(len).unwrap_or(0);
    (first..len).chain(0..first)
}
