//! TLSOption and TLSStore.

use schemars::JsonSchema;
use serde::Deserialize;

/// The one named `default`, in any namespace, holds wherever no other is named.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TlsOptionSpec {
    pub(crate) min_version: Option<String>,
    pub(crate) max_version: Option<String>,
    /// For TLS 1.2.
    pub(crate) cipher_suites: Vec<String>,
    pub(crate) curve_preferences: Vec<String>,
    pub(crate) client_auth: ClientAuth,
    /// Refuse a name that no certificate but the default covers.
    pub(crate) sni_strict: bool,
    pub(crate) alpn_protocols: Vec<String>,
    pub(crate) disable_session_tickets: bool,
    /// Without effect, as in Traefik.
    pub(crate) prefer_server_cipher_suites: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClientAuth {
    /// Secrets with the authorities' certificates under `tls.ca` or `ca.crt`.
    pub(crate) secret_names: Vec<String>,
    pub(crate) client_auth_type: String,
}

/// Only one named `default` is used.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TlsStoreSpec {
    pub(crate) default_certificate: Option<StoredCertificate>,
    pub(crate) certificates: Vec<StoredCertificate>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StoredCertificate {
    pub(crate) secret_name: String,
}
