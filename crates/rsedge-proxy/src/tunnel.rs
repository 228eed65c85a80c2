//! Raw bytes in both directions: TLS passthrough, and what follows an HTTP upgrade.

use std::io;
use std::sync::Arc;

use rsedge_table::Upstream;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::client::{ClientIo, Rewind};
use crate::socket;
use crate::upstream::{self, BackendIo};
use crate::worker::Worker;

/// One TLS record.
const BUFFER_BYTES: usize = 16 * 1024;

/// Connects the client to an endpoint, which gets every byte that the client sent.
pub(crate) async fn pass_through(worker: &Worker, mut client: Rewind, upstream: Arc<Upstream>) {
    let Ok((mut backend, _loop_guard)) = upstream::open_tunnel(worker, upstream, client.buffered()).await else {
        return;
    };
    if relay(&mut client, &mut backend).await.is_err() {
        socket::abort_on_close(client.stream());
        socket::abort_on_close(&backend);
    }
}

/// A backend connection that has answered 101, and what it sent after that.
pub(crate) struct Upgraded {
    pub(crate) io: BackendIo,
    pub(crate) read_ahead: bytes::Bytes,
}

pub(crate) async fn join_upgraded(
    mut client: ClientIo,
    client_read_ahead: &[u8],
    mut backend: Upgraded,
) -> io::Result<()> {
    backend.io.write_all(client_read_ahead).await?;
    backend.io.flush().await?;
    client.write_all(&backend.read_ahead).await?;
    client.flush().await?;
    relay(&mut client, &mut backend.io).await
}

/// Passes on a half-close and goes on. It has no deadline: the sockets fail when a peer is gone or
/// stops reading.
async fn relay(
    client: &mut (impl AsyncRead + AsyncWrite + Unpin),
    backend: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> io::Result<()> {
    tokio::io::copy_bidirectional_with_sizes(client, backend, BUFFER_BYTES, BUFFER_BYTES).await.map(drop)
}
