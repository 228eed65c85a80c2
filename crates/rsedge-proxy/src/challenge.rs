//! Answers an ACME CA ahead of all routes, so that no redirect, guard or tunnel stands in its way.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Response};
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::TlsAcceptor;

use crate::request::{Reply, Source};

/// A CA asks for this over plain HTTP, when the host may have no certificate yet.
pub(crate) const PATH: &str = "/.well-known/acme-challenge/";
const PROTOCOL: &[u8] = b"acme-tls/1";

pub enum Question {
    /// HTTP-01.
    Token(String),
    /// TLS-ALPN-01.
    Host(String),
}

type Lookup = Pin<Box<dyn Future<Output = Option<String>>>>;

/// Finds the key authorization for a challenge. One that it does not know goes on to its route, which may be
/// another solver's.
#[derive(Clone)]
pub struct Responder(Arc<dyn Fn(Question) -> Lookup + Send + Sync>);

impl Responder {
    pub fn new<F>(find: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + 'static,
    {
        Self(Arc::new(move |question| Box::pin(find(question))))
    }

    /// `None` at once for a request that is no challenge.
    pub(crate) fn for_request(&self, head: &Parts) -> Option<Lookup> {
        let token = head.uri.path().strip_prefix(PATH).filter(|_| head.method == Method::GET)?;
        Some(self.0(Question::Token(token.into())))
    }

    /// `None` at once for a hello that is no challenge.
    pub(crate) fn for_hello(&self, protocols: &[Vec<u8>], host: Option<&str>) -> Option<Lookup> {
        let host = host.filter(|_| protocols == [PROTOCOL])?;
        Some(self.0(Question::Host(host.to_ascii_lowercase())))
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}

pub(crate) fn reply(authorization: String) -> Reply {
    let length = authorization.len();
    let mut reply = Response::new(Source::Text(Some(authorization.into())));
    reply.headers_mut().extend([
        (CONTENT_TYPE, HeaderValue::from_static("text/plain")),
        (CONTENT_LENGTH, length.into()),
        (CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    reply
}

/// The handshake itself is the answer (RFC 8737). Nothing is served after it.
pub(crate) fn acceptor(host: &str, authorization: &str) -> Option<TlsAcceptor> {
    let (key, mut parameters) = (KeyPair::generate().ok()?, CertificateParams::new([host.to_owned()]).ok()?);
    let proof = digest(&SHA256, authorization.as_bytes());
    parameters.custom_extensions.push(CustomExtension::new_acme_identifier(proof.as_ref()));
    let certificate = parameters.self_signed(&key).ok()?;
    // Not `with_single_cert`, whose check of the pair stumbles over the critical extension.
    let pair = CertifiedKey::new(vec![certificate.into()], any_supported_type(&key.into()).ok()?);
    let builder = ServerConfig::builder_with_provider(default_provider().into());
    let mut config = builder
        .with_safe_default_protocol_versions()
        .ok()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(pair)));
    config.alpn_protocols = vec![PROTOCOL.into()];
    Some(Arc::new(config).into())
}
