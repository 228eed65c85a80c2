//! IngressRoute and its siblings for TCP and UDP.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{IntOrText, Reference, ServiceReference};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IngressRouteSpec {
    pub(crate) ingress_class_name: Option<String>,
    /// All that are not UDP, if empty.
    pub(crate) entry_points: Vec<String>,
    pub(crate) routes: Vec<HttpRoute>,
    /// With this, even empty, the routes are served over TLS alone.
    pub(crate) tls: Option<RouteTls>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct HttpRoute {
    pub(crate) r#match: String,
    pub(crate) kind: Option<String>,
    /// The length of the rule, if 0.
    pub(crate) priority: i64,
    /// `v2` or `v3`.
    pub(crate) syntax: Option<String>,
    pub(crate) middlewares: Vec<Reference>,
    pub(crate) services: Vec<ServiceReference>,
    pub(crate) observability: Observability,
}

/// False leaves the route's requests out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Observability {
    pub(crate) access_logs: Option<bool>,
    pub(crate) metrics: Option<bool>,
    pub(crate) tracing: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RouteTls {
    pub(crate) secret_name: Option<String>,
    /// A TLSOption.
    pub(crate) options: Option<Reference>,
    /// There is one store, whatever this names.
    pub(crate) store: Option<Reference>,
    /// For an IngressRouteTCP: leave the TLS to the backend.
    pub(crate) passthrough: bool,
    /// With any name, the certificate is obtained by ACME.
    pub(crate) cert_resolver: Option<String>,
    /// One certificate for each. If empty, one for the hosts of the routes.
    pub(crate) domains: Vec<CertificateDomain>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CertificateDomain {
    pub(crate) main: Option<String>,
    pub(crate) sans: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IngressRouteTcpSpec {
    pub(crate) ingress_class_name: Option<String>,
    /// All that are not UDP, if empty.
    pub(crate) entry_points: Vec<String>,
    pub(crate) routes: Vec<TcpRoute>,
    pub(crate) tls: Option<RouteTls>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TcpRoute {
    pub(crate) r#match: String,
    /// The length of the rule, if 0.
    pub(crate) priority: i64,
    /// `v2` or `v3`.
    pub(crate) syntax: Option<String>,
    pub(crate) middlewares: Vec<Reference>,
    pub(crate) services: Vec<StreamService>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IngressRouteUdpSpec {
    pub(crate) ingress_class_name: Option<String>,
    /// All that are UDP, if empty.
    pub(crate) entry_points: Vec<String>,
    pub(crate) routes: Vec<UdpRoute>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct UdpRoute {
    pub(crate) services: Vec<StreamService>,
}

/// A Service behind a TCP or UDP route.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StreamService {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) port: Option<IntOrText>,
    pub(crate) weight: Option<u32>,
    /// Speak TLS to the backend.
    pub(crate) tls: bool,
    pub(crate) proxy_protocol: Option<ProxyProtocol>,
    #[serde(rename = "nativeLB")]
    pub(crate) native_lb: bool,
    #[serde(rename = "nodePortLB")]
    pub(crate) node_port_lb: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ProxyProtocol {
    /// 1 or 2, the default.
    pub(crate) version: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MiddlewareTcpSpec {
    pub(crate) ip_allow_list: Option<SourceRange>,
    pub(crate) ip_white_list: Option<SourceRange>,
    pub(crate) in_flight_conn: Option<InFlightConn>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SourceRange {
    pub(crate) source_range: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct InFlightConn {
    /// The most connections from one address.
    pub(crate) amount: u32,
}
