//! Raw bytes in both directions: TCP and UDP routes, TLS passthrough, and what follows an HTTP upgrade.

mod admission;
pub(crate) mod ports;
pub(crate) mod udp;

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;

pub(crate) use self::admission::{Admitted, Occupancy};
use crate::client::ClientIo;
use crate::observe::{Count, Counted, Meter};
use crate::socket;
use crate::stall::until_stale;
use crate::upstream::{self, BackendIo};
use crate::worker::Worker;

/// What a PostgreSQL client sends to ask for TLS. The server agrees with `S`.
pub(crate) const POSTGRES_TLS_REQUEST: &[u8] = &[0, 0, 0, 8, 4, 210, 22, 47];
/// One TLS record.
const BUFFER_BYTES: usize = 16 * 1024;

/// Connects the client to an endpoint, which gets every byte that the client sent.
pub(crate) async fn carry(worker: &Worker, mut client: ClientIo, peer: SocketAddr, admitted: Admitted<'_>) {
    let socket = client.socket();
    let Ok(local) = socket.stream().local_addr() else { return };
    let hello = Some(socket.buffered()).filter(|_| admitted.is_passthrough);
    let passage = &admitted.passage;
    let opened = upstream::open_tunnel(worker, &admitted.backend, (peer, local), hello, passage.trail()).await;
    let Ok((mut backend, _loop_mark)) = opened.inspect_err(|answer| passage.note_cause(answer.cause())) else { return };

    if admitted.asks_postgres {
        let agrees = async {
            backend.write_all(POSTGRES_TLS_REQUEST).await.is_ok() && matches!(backend.read_u8().await, Ok(b'S'))
        };
        if tokio::time::timeout(worker.limits().connect_timeout, agrees).await != Ok(true) {
            return passage.note_cause(Some("PostgreSQL did not agree to TLS"));
        }
    }
    if let Err(error) =
        relay(&mut client, &mut backend, admitted.backend.timeouts.idle, &|count, bytes| passage.add(count, bytes))
            .await
    {
        passage.note_cause(Some("the connection broke"));
        passage.trail().inspect(|trail| trail.note_fault(&error));
        socket::abort_on_close(&client.socket().stream());
        backend.abort_on_close();
    }
}

/// A backend connection that has answered 101, and what it sent after that.
pub(crate) struct Upgraded {
    pub(crate) io: BackendIo,
    pub(crate) read_ahead: bytes::Bytes,
    pub(crate) idle_limit: Option<Duration>,
}

pub(crate) async fn join_upgraded(
    mut client: ClientIo,
    client_read_ahead: &[u8],
    mut backend: Upgraded,
    meter: &Meter,
) -> io::Result<()> {
    client.socket().set_outbox(None);
    backend.io.write_all(client_read_ahead).await?;
    backend.io.flush().await?;
    client.write_all(&backend.read_ahead).await?;
    client.flush().await?;
    meter.add(Count::Received, client_read_ahead.len() as u64);
    meter.add(Count::Sent, backend.read_ahead.len() as u64);
    relay(&mut client, &mut backend.io, backend.idle_limit, &|count, bytes| meter.add(count, bytes)).await
}

/// Passes on a half-close and goes on. It needs no deadline, since the sockets fail when a peer is gone or
/// stops reading, but a route may ask for one.
async fn relay(
    client: &mut ClientIo,
    backend: &mut BackendIo,
    idle_limit: Option<Duration>,
    report: &dyn Fn(Count, u64),
) -> io::Result<()> {
    let moved_at = Cell::new(idle_limit.map(|_| Instant::now()));
    let report = &|count, bytes| {
        moved_at.update(|at| at.map(|_| Instant::now()));
        report(count, bytes);
    };
    let mut client = Counted { stream: client, report };
    tokio::select! {
        copied = tokio::io::copy_bidirectional_with_sizes(&mut client, backend, BUFFER_BYTES, BUFFER_BYTES) => copied.map(drop),
        () = until_stale(idle_limit.unwrap_or_default(), || moved_at.get()), if idle_limit.is_some() => Ok(()),
    }
}
