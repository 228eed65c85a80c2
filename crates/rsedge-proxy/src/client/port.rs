//! A connection to one of the table's own ports, which can only be tunnelled.

use std::net::SocketAddr;

use rsedge_table::{Connection, Port};
use tokio::time::{Instant, timeout_at};

use super::opening::unmapped;
use super::{ClientIo, Rewind, proxy_header};
use crate::accept::Door;
use crate::tunnel::{self, Admitted};
use crate::worker::Worker;

pub(super) async fn serve(worker: &Worker, port: Port, mut io: Rewind, mut peer: SocketAddr, deadline: Instant) {
    if port.has_proxy_header {
        let header = timeout_at(deadline, io.peek(proxy_header::MAX_BYTES, proxy_header::parse)).await;
        let Some(header) = header.ok().flatten().filter(|header| header.len > 0) else { return };
        io.skip(header.len);
        peer = header.source.unwrap_or(peer);
    }
    let (peer, entry_point) = (unmapped(peer), &port.name());
    let connection = Connection { entry_point, tls: false, peer: peer.ip(), host: "", protocols: &[] };
    let tunnel = worker.shared.table.load().as_ref().and_then(|table| table.tunnel(&connection, false).cloned());
    if let Some(admitted) = tunnel.and_then(|tunnel| Admitted::new(worker, Door::Port(port), peer, "", &tunnel)) {
        tunnel::carry(worker, ClientIo::Plain(io), peer, admitted).await;
    }
}
