//! The admin port, for the kubelet's probes.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rsedge_proxy::ListenAddress;
use rsedge_table::LiveTable;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Past this the oldest is closed, so that idle connections cannot keep a probe out.
const MOST_CONNECTIONS: usize = 32;
const PATIENCE: Duration = Duration::from_secs(30);

/// Returns the address that it is bound to.
pub(crate) fn start(address: ListenAddress, table: LiveTable, stopping: CancellationToken) -> io::Result<SocketAddr> {
    let listener = TcpListener::from_std(rsedge_proxy::listen(address, PATIENCE)?)?;
    let bound = listener.local_addr()?;
    tokio::spawn(accept(listener, Health { table, stopping }));
    Ok(bound)
}

#[derive(Clone)]
struct Health {
    table: LiveTable,
    stopping: CancellationToken,
}

impl Health {
    fn answer(&self, path: &str) -> Response<Full<Bytes>> {
        let (status, text) = match path {
            "/readyz" if self.stopping.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
            "/readyz" if self.table.load().is_none() => (StatusCode::SERVICE_UNAVAILABLE, "no routes loaded yet\n"),
            "/readyz" | "/healthz" => (StatusCode::OK, "ok\n"),
            _ => (StatusCode::NOT_FOUND, "this is rsedge's admin port: try /healthz or /readyz\n"),
        };
        let mut response = Response::new(text.into());
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        response
    }
}

async fn accept(listener: TcpListener, health: Health) {
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely. Trying again at once would spin.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        connections.push_back(tokio::spawn(serve(stream, health.clone())));
        if connections.len() > MOST_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
    }
}

async fn serve(stream: TcpStream, health: Health) {
    let service = service_fn(|request| std::future::ready(Ok::<_, Infallible>(health.answer(request.uri().path()))));
    let mut builder = Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(16 * 1024);
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}
