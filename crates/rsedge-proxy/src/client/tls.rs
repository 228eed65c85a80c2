//! TLS towards clients: one configuration that looks each certificate up in the live table.

use std::fmt;
use std::sync::Arc;

use rsedge_table::LiveTable;
use rsedge_table::host::Authority;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::UnixTime;
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::StartError;

pub(crate) fn acceptor(table: LiveTable) -> Result<TlsAcceptor, StartError> {
    let mut config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(Resolver { table, self_signed: Arc::new(self_signed()?) }));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), b"http/1.0".to_vec()];
    // Tickets resume a session on any worker, with no state for each client.
    config.ticketer = aws_lc_rs::Ticketer::new()?;
    config.session_storage = Arc::new(NoServerSessionStorage {});
    Ok(Arc::new(config).into())
}

struct Resolver {
    table: LiveTable,
    self_signed: Arc<CertifiedKey>,
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let host = Authority::parse(hello.server_name().unwrap_or_default()).ok()?;
        let now = UnixTime::now().as_secs().cast_signed();
        let table = self.table.load();
        let certificate = table.as_ref().and_then(|table| table.certificate(&host.name, now));
        Some(certificate.map_or(&self.self_signed, |certificate| certificate.key()).clone())
    }
}

impl fmt::Debug for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resolver").finish_non_exhaustive()
    }
}

fn self_signed() -> Result<CertifiedKey, StartError> {
    let key = rcgen::KeyPair::generate()?;
    let mut parameters = rcgen::CertificateParams::new(["rsedge.invalid".to_owned()])?;
    parameters.distinguished_name.push(rcgen::DnType::CommonName, "rsedge default certificate");
    let certificate = parameters.self_signed(&key)?;
    Ok(CertifiedKey::new(vec![certificate.into()], aws_lc_rs::sign::any_supported_type(&key.into())?))
}
