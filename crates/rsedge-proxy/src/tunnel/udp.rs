//! A UDP entry point. Each client address has a session, with a socket of its own to one endpoint.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;

use rsedge_table::{Backend, Connection, Tunnel};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::accept::Door;
use crate::observe::{Count, Passage};
use crate::request::Answer;
use crate::upstream;
use crate::worker::Worker;

const LARGEST_DATAGRAM: usize = 64 * 1024;
/// For each session. More are dropped, as the network would drop them.
const QUEUED_DATAGRAMS: usize = 32;
/// Source addresses can be forged, so sessions get only this share of the connection limit.
const SESSION_SHARE: u32 = 4;

struct Port {
    worker: Rc<Worker>,
    entry_point: Door,
    socket: UdpSocket,
    sessions: RefCell<HashMap<SocketAddr, mpsc::Sender<Vec<u8>>>>,
    /// Shared by all sessions, since none holds it while it waits.
    buffer: RefCell<Box<[u8]>>,
}

pub(crate) async fn serve(worker: Rc<Worker>, entry_point: Door, socket: UdpSocket) {
    let port = Rc::new(Port {
        worker,
        entry_point,
        socket,
        sessions: RefCell::default(),
        buffer: RefCell::new(vec![0; LARGEST_DATAGRAM].into()),
    });
    let _closing = EndSessions(&port);
    let mut buffer = vec![0; LARGEST_DATAGRAM];
    loop {
        // An error is about one earlier datagram.
        let Ok((len, client)) = port.socket.recv_from(&mut buffer).await else { continue };
        let mut sessions = port.sessions.borrow_mut();
        if !sessions.contains_key(&client)
            && sessions.len() <= (port.worker.limits().connections / SESSION_SHARE) as usize
            && let Some((tunnel, backend)) = port.route(client.ip().to_canonical())
        {
            let (sender, datagrams) = mpsc::channel(QUEUED_DATAGRAMS);
            sessions.insert(client, sender);
            let port = port.clone();
            tokio::task::spawn_local(async move {
                let _open = port.worker.meters.entry_point(entry_point).open();
                let peer = SocketAddr::new(client.ip().to_canonical(), client.port());
                let passage = Passage::new(&port.worker, entry_point, peer, "", &tunnel, Some(&backend.upstream));
                if let Err(error) = port.run_session(client, &backend, datagrams, &passage).await {
                    passage.note_cause(Answer::Unreachable.cause());
                    passage.trail().inspect(|trail| trail.note_fault(&error));
                }
                port.sessions.borrow_mut().remove(&client);
            });
        }
        if let Some(session) = sessions.get(&client) {
            let _ = session.try_send(buffer[..len].to_vec());
        }
    }
}

/// Sessions hold the socket, which must be free again soon after its port has left the table.
struct EndSessions<'a>(&'a Port);

impl Drop for EndSessions<'_> {
    fn drop(&mut self) {
        self.0.sessions.borrow_mut().clear();
    }
}

impl Port {
    fn route(&self, peer: IpAddr) -> Option<(Arc<Tunnel>, Backend)> {
        let entry_point = &self.entry_point.name(&self.worker.shared.config.entry_points);
        let connection = Connection { entry_point, tls: false, peer, host: "", protocols: &[] };
        let tunnel = self.worker.shared.table.load().as_ref()?.tunnel(&connection, false)?.clone();
        let backend = tunnel.backends.as_ref()?.choose_backend()?.clone();
        Some((tunnel, backend))
    }

    /// Ends when it has been idle, or when the endpoint refuses, so that the next datagram finds another.
    async fn run_session(
        &self,
        client: SocketAddr,
        backend: &Backend,
        mut datagrams: mpsc::Receiver<Vec<u8>>,
        passage: &Passage<'_>,
    ) -> io::Result<()> {
        let picked = upstream::pick_address(&self.worker, backend).await;
        let Ok(endpoint) = picked.inspect_err(|answer| passage.note_cause(answer.cause())) else { return Ok(()) };
        passage.trail().inspect(|trail| trail.note_attempt("udp", endpoint));
        let any: IpAddr = if endpoint.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(endpoint).await?;
        loop {
            tokio::select! {
                datagram = datagrams.recv() => match datagram {
                    Some(datagram) => passage.add(Count::Received, socket.send(&datagram).await? as u64),
                    None => return Ok(()),
                },
                ready = socket.ready(Interest::READABLE | Interest::ERROR) => {
                    if ready?.is_error() {
                        return Err(io::ErrorKind::ConnectionRefused.into());
                    }
                    passage.add(Count::Sent, self.answer(&socket, client)? as u64);
                }
                () = sleep(self.worker.limits().udp_idle_timeout) => return Ok(()),
            }
        }
    }

    /// Returns how many bytes were passed on.
    fn answer(&self, from: &UdpSocket, client: SocketAddr) -> io::Result<usize> {
        let mut buffer = self.buffer.borrow_mut();
        match from.try_recv(&mut buffer) {
            Ok(len) => Ok(socket2::SockRef::from(&self.socket).send_to(&buffer[..len], &client.into()).unwrap_or(0)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            Err(error) => Err(error),
        }
    }
}
