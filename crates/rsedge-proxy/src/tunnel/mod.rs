//! Raw bytes in both directions: TCP and UDP routes, TLS passthrough, and what follows an HTTP upgrade.

mod admission;
pub(crate) mod ports;
mod relay;
pub(crate) mod udp;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub(crate) use self::admission::{Admitted, Occupancy};
use self::relay::relay;
use crate::client::ClientIo;
use crate::observe::{Count, Meter};
use crate::socket;
use crate::upstream::{self, BackendIo};
use crate::worker::Worker;

/// What a PostgreSQL client sends to ask for TLS. The server agrees with `S`.
pub(crate) const POSTGRES_TLS_REQUEST: &[u8] = &[0, 0, 0, 8, 4, 210, 22, 47];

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
