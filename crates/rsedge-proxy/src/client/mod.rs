//! A client's connection: finds out what it speaks, then tunnels or serves it.

pub mod hello;
mod http1;
mod http2;
mod io;
pub mod proxy_header;
mod session;
pub(crate) mod tls;
mod watchdog;

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;

use rsedge_table::Upstream;
use rsedge_table::host::Authority;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

pub(crate) use self::io::{ClientIo, Rewind};
pub(crate) use self::session::{Busy, Pull, Session};
use crate::accept::Arrival;
use crate::request::Answer;
use crate::worker::Worker;
use crate::{EntryPoint, config, tunnel};

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n";

/// What a parser makes of the bytes that have arrived so far.
#[derive(Debug, PartialEq, Eq)]
pub enum Parsed<T> {
    Complete(T),
    Incomplete,
    Invalid,
}

pub(crate) async fn serve(worker: Rc<Worker>, arrival: Arrival) {
    let Arrival { stream, peer, entry_point, slot: _slot } = arrival;
    let Ok(stream) = TcpStream::from_std(stream) else { return };
    let deadline = Instant::now() + worker.limits().head_timeout;
    if !watchdog::starts_to_speak(&worker, &stream, deadline).await {
        return;
    }
    // Each stage is boxed, so that a connection holds the memory of its current stage alone.
    let opening = open(&worker, &worker.shared.config.entry_points[entry_point], Rewind::new(stream), peer);
    let Ok(Some((opened, peer))) = Box::pin(timeout_at(deadline, opening)).await else { return };

    let session = || Session::new(worker.clone(), entry_point, peer, deadline);
    match opened {
        Opened::Http1(io) => Box::pin(http1::serve(session(), io)).await,
        Opened::Http2(io) => Box::pin(http2::serve(session(), io)).await,
        Opened::Tunnel(io, upstream) => Box::pin(tunnel::pass_through(&worker, io, upstream)).await,
    }
}

enum Opened {
    Http1(ClientIo),
    Http2(ClientIo),
    Tunnel(Rewind, Arc<Upstream>),
}

/// Also returns the peer's address, which a PROXY header replaces. `None` closes the connection.
async fn open(
    worker: &Worker,
    entry_point: &EntryPoint,
    mut io: Rewind,
    peer: SocketAddr,
) -> Option<(Opened, SocketAddr)> {
    // A dual-stack listener reports IPv4 peers as IPv6 addresses.
    let unmapped = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let mut peer = unmapped(peer);
    if config::contains(&entry_point.proxy_protocol, peer.ip()) {
        let header = io.peek(proxy_header::MAX_BYTES, proxy_header::parse).await?;
        io.skip(header.len);
        peer = header.source.map_or(peer, unmapped);
    }

    if entry_point.tls {
        return Some((open_tls(worker, entry_point, io).await?, peer));
    }
    let is_http2 = io.peek(HTTP2_PREFACE.len(), |bytes| starts_with(bytes, HTTP2_PREFACE)).await?;
    let io = ClientIo::Plain(io);
    Some((if is_http2 { Opened::Http2(io) } else { Opened::Http1(io) }, peer))
}

async fn open_tls(worker: &Worker, entry_point: &EntryPoint, mut io: Rewind) -> Option<Opened> {
    let Some(server_name) = io.peek(worker.limits().hello_bytes, hello::server_name).await else {
        if io.buffered().first().is_some_and(u8::is_ascii_uppercase) {
            io.write_all(Answer::NotTls.on_the_wire().as_bytes()).await.ok()?;
            io.linger(worker.limits()).await;
        }
        return None;
    };

    if let Some(name) = server_name.as_deref().and_then(|name| Authority::parse(name).ok())
        && let Some(table) = &*worker.shared.table.load()
        && let Some(tunnel) = table.tunnel(&entry_point.name, &name.name)
    {
        return Some(Opened::Tunnel(io, tunnel.upstream.clone()?));
    }

    let stream = worker.shared.tls.accept(io).await.ok()?;
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let io = ClientIo::Tls(Box::new(stream));
    Some(if is_http2 { Opened::Http2(io) } else { Opened::Http1(io) })
}

/// Decides as soon as one byte differs, so that a short message of another kind does not wait.
fn starts_with(bytes: &[u8], prefix: &[u8]) -> Parsed<bool> {
    if bytes.len() < prefix.len() && prefix.starts_with(bytes) {
        return Parsed::Incomplete;
    }
    Parsed::Complete(bytes.starts_with(prefix))
}
