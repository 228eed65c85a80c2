//! What an IngressRoute sends its requests to, and how.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{IntOrText, Reference};

/// A Service, or a TraefikService.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServiceReference {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    /// `Service`, the default, or `TraefikService`.
    pub(crate) kind: Option<String>,
    pub(crate) port: Option<IntOrText>,
    /// `http`, `https` or `h2c`.
    pub(crate) scheme: Option<String>,
    pub(crate) weight: Option<u32>,
    pub(crate) strategy: Option<String>,
    pub(crate) sticky: Option<Sticky>,
    pub(crate) pass_host_header: Option<bool>,
    pub(crate) servers_transport: Option<String>,
    pub(crate) middlewares: Vec<Reference>,
    /// Send to the Service's cluster IP, and not to its endpoints.
    #[serde(rename = "nativeLB")]
    pub(crate) native_lb: bool,
    /// Send to its node port on every node.
    #[serde(rename = "nodePortLB")]
    pub(crate) node_port_lb: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Sticky {
    pub(crate) cookie: Option<StickyCookie>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StickyCookie {
    pub(crate) name: String,
    pub(crate) secure: bool,
    pub(crate) http_only: bool,
    pub(crate) same_site: String,
    pub(crate) max_age: i64,
    pub(crate) path: Option<String>,
    pub(crate) domain: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct TraefikServiceSpec {
    pub(crate) weighted: Option<Weighted>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Weighted {
    pub(crate) services: Vec<ServiceReference>,
    pub(crate) sticky: Option<Sticky>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServersTransportSpec {
    /// The name to ask for and to verify, instead of the endpoint's address.
    pub(crate) server_name: String,
    pub(crate) insecure_skip_verify: bool,
    #[serde(rename = "rootCAs")]
    pub(crate) root_cas: Vec<RootCa>,
    #[serde(rename = "rootCAsSecrets")]
    pub(crate) root_cas_secrets: Vec<String>,
    /// The client certificate to present.
    pub(crate) certificates_secrets: Vec<String>,
    #[serde(rename = "disableHTTP2")]
    pub(crate) disable_http2: bool,
    pub(crate) min_version: Option<String>,
    pub(crate) max_version: Option<String>,
    pub(crate) forwarding_timeouts: ForwardingTimeouts,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct RootCa {
    pub(crate) secret: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ForwardingTimeouts {
    pub(crate) response_header_timeout: Option<IntOrText>,
}
