//! The admin port, for the kubelet's probes.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rsedge_controller::cluster::Links;
use rsedge_proxy::ListenAddress;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// Past this the oldest is closed, so that idle connections cannot keep a probe out.
const MOST_CONNECTIONS: usize = 32;
const PATIENCE: Duration = Duration::from_secs(30);

/// Returns the address that it is bound to.
pub(crate) fn start(address: ListenAddress, links: Links) -> io::Result<SocketAddr> {
    let listener = TcpListener::from_std(rsedge_proxy::listen(address, PATIENCE)?)?;
    let bound = listener.local_addr()?;
    tokio::spawn(accept(listener, links));
    Ok(bound)
}

fn answer(links: &Links, uri: &Uri) -> Response<Full<Bytes>> {
    let (status, line) = match uri.path() {
        "/readyz" if links.stopping.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "shutting down"),
        "/readyz" if links.table.load().is_none() => (StatusCode::SERVICE_UNAVAILABLE, "no routes loaded yet"),
        "/readyz" | "/healthz" => (StatusCode::OK, "ok"),
        _ => (StatusCode::NOT_FOUND, "this is rsedge's admin port: try /healthz or /readyz"),
    };
    let text = match links.contact.age().filter(|_| uri.query() == Some("verbose")) {
        Some(age) => format!("{line}\ntable age: {} s\n", age.as_secs()),
        None => format!("{line}\n"),
    };
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}

async fn accept(listener: TcpListener, links: Links) {
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely. Trying again at once would spin.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        connections.push_back(tokio::spawn(serve(stream, links.clone())));
        if connections.len() > MOST_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
    }
}

async fn serve(stream: TcpStream, links: Links) {
    let service = service_fn(|request| std::future::ready(Ok::<_, Infallible>(answer(&links, request.uri()))));
    let mut builder = Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(16 * 1024);
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}
