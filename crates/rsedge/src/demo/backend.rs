//! The demo's backends. Each answers with its name and the request that it saw.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rcgen::{CertifiedKey, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// With a certificate, the backend terminates TLS itself.
pub(super) async fn start(
    name: &'static str,
    certificate: Option<&CertifiedKey<KeyPair>>,
) -> anyhow::Result<SocketAddr> {
    let tls = certificate.map(acceptor).transpose()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let tls = tls.clone();
            tokio::spawn(async move {
                match tls {
                    None => serve(name, "plain HTTP", stream).await,
                    Some(tls) => {
                        if let Ok(stream) = tls.accept(stream).await {
                            serve(name, "TLS that it terminated itself", stream).await;
                        }
                    }
                }
            });
        }
    });
    Ok(address)
}

fn acceptor(certificate: &CertifiedKey<KeyPair>) -> Result<TlsAcceptor, rustls::Error> {
    let key = PrivatePkcs8KeyDer::from(certificate.signing_key.serialize_der());
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.cert.der().clone()], key.into())?;
    Ok(Arc::new(config).into())
}

async fn serve(name: &str, transport: &str, stream: impl AsyncRead + AsyncWrite + Unpin) {
    let service = service_fn(async |request: Request<Incoming>| {
        let mut text = format!("The {name} backend got {} {} over {transport}.\n", request.method(), request.uri());
        for (name, value) in request.headers() {
            text += &format!("  {name}: {}\n", String::from_utf8_lossy(value.as_bytes()));
        }
        Ok::<_, Infallible>(
            Response::builder()
                .header("content-type", "text/plain")
                .body(Full::<Bytes>::from(text))
                .unwrap_or_default(),
        )
    });
    let _ = Builder::new().serve_connection(TokioIo::new(stream), service).await;
}
