//! The ports that the table asks for, which open and close as it changes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use rsedge_table::Port;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::{AbortHandle, spawn_local};

use super::udp;
use crate::accept::Door;
use crate::worker::Worker;
use crate::{ListenAddress, socket};

/// A table does not announce itself, so it is looked at this often. A port that was taken is tried again then too.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Ports {
    worker: Rc<Worker>,
    /// By number and whether it is UDP, so that a change of anything else keeps the socket.
    open: BTreeMap<(u16, bool), (Port, Socket)>,
    /// So that each is logged once.
    failing: BTreeSet<Port>,
}

enum Socket {
    Tcp(TcpListener),
    Udp(AbortHandle),
}

impl Ports {
    pub(crate) fn new(worker: Rc<Worker>) -> Self {
        Self { worker, open: BTreeMap::new(), failing: BTreeSet::new() }
    }

    /// Connections outlive the port that they came in on.
    pub(crate) fn follow_table(&mut self) {
        let wanted = self.worker.shared.table.load().as_ref().map(|table| table.ports.clone()).unwrap_or_default();
        let mut before = std::mem::take(&mut self.open);
        self.failing.retain(|port| wanted.contains(port));
        for port in wanted {
            let id = (port.number, port.udp);
            match before.remove(&id).map_or_else(|| self.bind(port), |(_, socket)| Ok(socket)) {
                Ok(socket) => {
                    self.failing.remove(&port);
                    self.open.insert(id, (port, socket));
                }
                Err(error) if self.failing.insert(port) => tracing::warn!(
                    "Cannot listen on port {}: {error}. It is not served meanwhile. Free it, or choose another.",
                    port.name()
                ),
                Err(_) => {}
            }
        }
        for (port, socket) in before.into_values() {
            tracing::info!("Closed port {}.", port.name());
            if let Socket::Udp(task) = socket {
                task.abort();
            }
        }
    }

    /// `turn` decides which port is asked first.
    pub(crate) fn poll_accept(
        &self,
        cx: &mut Context<'_>,
        turn: usize,
    ) -> Poll<(Port, io::Result<(TcpStream, SocketAddr)>)> {
        let first = turn.checked_rem(self.open.len()).unwrap_or(0);
        for (port, socket) in self.open.values().cycle().skip(first).take(self.open.len()) {
            if let Socket::Tcp(listener) = socket
                && let Poll::Ready(accepted) = listener.poll_accept(cx)
            {
                return Poll::Ready((*port, accepted));
            }
        }
        Poll::Pending
    }

    /// On the address of the first entry point.
    fn bind(&self, port: Port) -> io::Result<Socket> {
        let address = match self.worker.shared.config.entry_points.first().map(|first| first.address) {
            Some(ListenAddress::Only(first)) => ListenAddress::Only((first.ip(), port.number).into()),
            _ => ListenAddress::Everywhere(port.number),
        };
        let socket = if port.udp {
            let socket = UdpSocket::from_std(socket::listen_udp(address)?)?;
            Socket::Udp(spawn_local(udp::serve(self.worker.clone(), Door::Port(port), socket)).abort_handle())
        } else {
            Socket::Tcp(TcpListener::from_std(socket::listen(address, self.worker.limits().body_timeout)?)?)
        };
        tracing::info!("Opened port {}.", port.name());
        Ok(socket)
    }
}
