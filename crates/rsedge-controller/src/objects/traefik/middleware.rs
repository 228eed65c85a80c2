//! Traefik's Middleware.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{IntOrText, Reference, ServiceReference};

/// Exactly one of these must be set.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MiddlewareSpec {
    pub(crate) add_prefix: Option<AddPrefix>,
    pub(crate) basic_auth: Option<BasicAuth>,
    pub(crate) buffering: Option<Buffering>,
    pub(crate) chain: Option<Chain>,
    pub(crate) compress: Option<Compress>,
    pub(crate) content_type: Option<ContentType>,
    pub(crate) encoded_characters: Option<EncodedCharacters>,
    pub(crate) errors: Option<Errors>,
    pub(crate) forward_auth: Option<ForwardAuth>,
    pub(crate) headers: Option<Headers>,
    pub(crate) in_flight_req: Option<InFlightReq>,
    pub(crate) ip_allow_list: Option<IpAllowList>,
    /// The older name of `ipAllowList`.
    pub(crate) ip_white_list: Option<IpAllowList>,
    #[serde(rename = "passTLSClientCert")]
    pub(crate) pass_tls_client_cert: Option<PassTlsClientCert>,
    /// rsedge runs no plugins. One closes its routes, unless `--skip-plugin` names it.
    pub(crate) plugin: Option<BTreeMap<String, Value>>,
    pub(crate) rate_limit: Option<RateLimit>,
    pub(crate) redirect_regex: Option<RedirectRegex>,
    pub(crate) redirect_scheme: Option<RedirectScheme>,
    pub(crate) replace_path: Option<ReplacePath>,
    pub(crate) replace_path_regex: Option<ReplacePathRegex>,
    pub(crate) retry: Option<Retry>,
    pub(crate) strip_prefix: Option<StripPrefix>,
    pub(crate) strip_prefix_regex: Option<StripPrefixRegex>,
}

/// Puts a prefix in front of the path.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AddPrefix {
    pub(crate) prefix: String,
}

/// Asks for a user name and a password.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BasicAuth {
    /// Has one key of htpasswd lines (bcrypt, apr1 or SHA-1), or the keys `username` and `password`.
    pub(crate) secret: String,
    pub(crate) realm: String,
    /// Keep `Authorization` from the backend.
    pub(crate) remove_header: bool,
    /// The header that tells the backend the user's name.
    pub(crate) header_field: String,
}

/// Reads each body whole before passing it on.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Buffering {
    /// A larger request gets 413. 0 is no limit.
    pub(crate) max_request_body_bytes: u64,
    /// The rest goes to a file. 0 is 1 MiB.
    pub(crate) mem_request_body_bytes: u64,
    /// A larger response becomes 500. 0 is no limit.
    pub(crate) max_response_body_bytes: u64,
    pub(crate) mem_response_body_bytes: u64,
    /// Such as `IsNetworkError() && Attempts() < 2`.
    pub(crate) retry_expression: String,
}

/// Applies other Middlewares, in order.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Chain {
    pub(crate) middlewares: Vec<Reference>,
}

/// Compresses responses.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Compress {
    /// Of `gzip`, `br` and `zstd`, the preferred first.
    pub(crate) encodings: Option<Vec<String>>,
    /// For a client that takes any encoding, or does not say.
    pub(crate) default_encoding: String,
    pub(crate) included_content_types: Vec<String>,
    pub(crate) excluded_content_types: Vec<String>,
    /// 0 is 1024.
    pub(crate) min_response_body_bytes: u64,
}

/// Gives a response without `Content-Type` the one that its first bytes suggest.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ContentType {
    pub(crate) auto_detect: Option<bool>,
}

/// Answers 400 to a path that has one of these characters percent-encoded, unless it is allowed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EncodedCharacters {
    pub(crate) allow_encoded_slash: bool,
    pub(crate) allow_encoded_back_slash: bool,
    pub(crate) allow_encoded_null_character: bool,
    pub(crate) allow_encoded_semicolon: bool,
    pub(crate) allow_encoded_percent: bool,
    pub(crate) allow_encoded_question_mark: bool,
    pub(crate) allow_encoded_hash: bool,
}

/// Replaces error responses with pages from a Service.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Errors {
    /// Statuses such as `404`, and ranges such as `500-599`.
    pub(crate) status: Vec<IntOrText>,
    /// From a status or range to the status that the client gets.
    pub(crate) status_rewrites: BTreeMap<String, u16>,
    pub(crate) service: ServiceReference,
    /// The page's path, in which `{status}`, `{originalStatus}` and `{url}` are filled in.
    pub(crate) query: String,
    /// Which of the request's headers the Service gets. The default is all.
    pub(crate) error_request_headers: Option<Vec<String>>,
}

/// Asks a server about each request. A 2xx lets it pass, and any other answer goes to the client.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ForwardAuth {
    /// An `http` or `https` URL.
    pub(crate) address: String,
    pub(crate) tls: ForwardAuthTls,
    /// Pass on the `X-Forwarded-*` headers of a trusted proxy.
    pub(crate) trust_forward_header: Option<bool>,
    /// Which of the request's headers the server gets. The default is all.
    pub(crate) auth_request_headers: Vec<String>,
    /// Headers that the backend gets from the server, and never from the client.
    pub(crate) auth_response_headers: Vec<String>,
    pub(crate) auth_response_headers_regex: String,
    /// The server's cookies that go to the client.
    pub(crate) add_auth_cookies_to_response: Vec<String>,
    /// Where a 401 sends the client instead.
    #[serde(rename = "authSigninURL")]
    pub(crate) auth_signin_url: String,
    /// Has no effect.
    pub(crate) header_field: String,
    pub(crate) forward_body: bool,
    /// With `forwardBody`, a larger request gets 401. -1 is no limit.
    pub(crate) max_body_size: Option<i64>,
    /// A larger answer from the server becomes 401. -1 is no limit.
    pub(crate) max_response_body_size: Option<i64>,
    /// Leave a relative `Location` relative.
    pub(crate) preserve_location_header: bool,
    /// Ask with the request's method, and not with GET.
    pub(crate) preserve_request_method: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ForwardAuthTls {
    /// Has the authorities to trust, under `tls.ca` or `ca.crt`.
    pub(crate) ca_secret: String,
    /// Has the client certificate to present.
    pub(crate) cert_secret: String,
    pub(crate) insecure_skip_verify: bool,
    /// Has no effect.
    pub(crate) ca_optional: Option<bool>,
}

/// Sets request and response headers, and answers CORS preflights.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Headers {
    /// An empty value removes the header.
    pub(crate) custom_request_headers: BTreeMap<String, String>,
    /// An empty value removes the header.
    pub(crate) custom_response_headers: BTreeMap<String, String>,
    pub(crate) access_control_allow_credentials: bool,
    pub(crate) access_control_allow_headers: Vec<String>,
    pub(crate) access_control_allow_methods: Vec<String>,
    pub(crate) access_control_allow_origin_list: Vec<String>,
    pub(crate) access_control_allow_origin_list_regex: Vec<String>,
    pub(crate) access_control_expose_headers: Vec<String>,
    pub(crate) access_control_max_age: i64,
    pub(crate) add_vary_header: bool,
    /// A request for any other host gets 500.
    pub(crate) allowed_hosts: Vec<String>,
    /// Headers that stand in for `Host` when it is compared with `allowedHosts`.
    pub(crate) hosts_proxy_headers: Vec<String>,
    /// Headers and values that mark a request as having come over TLS.
    pub(crate) ssl_proxy_headers: BTreeMap<String, String>,
    pub(crate) sts_seconds: Option<u64>,
    pub(crate) sts_include_subdomains: bool,
    pub(crate) sts_preload: bool,
    /// Send `Strict-Transport-Security` over plain HTTP too.
    #[serde(rename = "forceSTSHeader")]
    pub(crate) force_sts_header: bool,
    pub(crate) frame_deny: bool,
    pub(crate) custom_frame_options_value: String,
    pub(crate) content_type_nosniff: bool,
    pub(crate) browser_xss_filter: bool,
    #[serde(rename = "customBrowserXSSValue")]
    pub(crate) custom_browser_xss_value: String,
    pub(crate) content_security_policy: String,
    pub(crate) content_security_policy_report_only: String,
    pub(crate) public_key: String,
    pub(crate) referrer_policy: String,
    pub(crate) permissions_policy: String,
    /// Turns `allowedHosts`, `stsSeconds` and `publicKey` off.
    pub(crate) is_development: bool,
    /// Has no effect.
    pub(crate) feature_policy: String,
    /// Has no effect.
    pub(crate) ssl_redirect: bool,
    /// Has no effect.
    pub(crate) ssl_temporary_redirect: bool,
    /// Has no effect.
    pub(crate) ssl_host: String,
    /// Has no effect.
    pub(crate) ssl_force_host: bool,
}

/// Answers 429 while too many requests are in progress.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct InFlightReq {
    pub(crate) amount: u64,
    /// The default is to count by host.
    pub(crate) source_criterion: SourceCriterion,
}

/// Lets only clients from some networks in.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IpAllowList {
    /// Addresses and CIDR ranges.
    pub(crate) source_range: Vec<String>,
    pub(crate) ip_strategy: Option<IpStrategy>,
    /// 0 is 403.
    pub(crate) reject_status_code: u16,
}

/// Takes the client's address from the `X-Forwarded-For` of a trusted proxy, instead of the peer's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IpStrategy {
    /// Its place, counted from the right.
    pub(crate) depth: usize,
    /// Take the rightmost address outside these ranges.
    #[serde(rename = "excludedIPs")]
    pub(crate) excluded_ips: Vec<String>,
    /// Treat all addresses in an IPv6 network of this length as one.
    pub(crate) ipv6_subnet: Option<u8>,
}

/// Tells the backend about the client's certificates.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PassTlsClientCert {
    /// Send them in `X-Forwarded-Tls-Client-Cert`.
    pub(crate) pem: bool,
    pub(crate) info: Option<CertificateInfo>,
}

/// The fields to send in `X-Forwarded-Tls-Client-Cert-Info`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CertificateInfo {
    pub(crate) subject: NameInfo,
    pub(crate) issuer: NameInfo,
    pub(crate) serial_number: bool,
    pub(crate) not_before: bool,
    pub(crate) not_after: bool,
    pub(crate) sans: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NameInfo {
    pub(crate) domain_component: bool,
    pub(crate) country: bool,
    pub(crate) province: bool,
    pub(crate) locality: bool,
    pub(crate) organization: bool,
    pub(crate) organizational_unit: bool,
    pub(crate) serial_number: bool,
    pub(crate) common_name: bool,
}

/// Answers 429 to a client that asks too often.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RateLimit {
    /// Requests in each period. 0 is no limit.
    pub(crate) average: u64,
    /// The default is one second.
    pub(crate) period: Option<IntOrText>,
    /// How many may come at once. The least is 1.
    pub(crate) burst: u64,
    /// The default is to count by the peer's address.
    pub(crate) source_criterion: SourceCriterion,
    /// Has no effect: each replica counts for itself.
    pub(crate) redis: Option<BTreeMap<String, Value>>,
}

/// What tells one client from another. At most one may be set.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SourceCriterion {
    pub(crate) ip_strategy: Option<IpStrategy>,
    pub(crate) request_header_name: String,
    pub(crate) request_host: bool,
}

/// Redirects a request whose whole URL matches.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RedirectRegex {
    pub(crate) regex: String,
    /// `${1}` is the first group.
    pub(crate) replacement: String,
    pub(crate) permanent: bool,
}

/// Redirects to another scheme and port.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RedirectScheme {
    pub(crate) scheme: String,
    pub(crate) port: Option<IntOrText>,
    pub(crate) permanent: bool,
}

/// Replaces the path, and puts the old one in `X-Replaced-Path`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ReplacePath {
    pub(crate) path: String,
}

/// Replaces what matches in the path, and puts the old one in `X-Replaced-Path`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ReplacePathRegex {
    pub(crate) regex: String,
    /// `${1}` is the first group.
    pub(crate) replacement: String,
}

/// Tries a request again when the backend cannot be reached, or answers with certain statuses.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Retry {
    /// The first one included.
    pub(crate) attempts: u32,
    /// The first pause. The later ones grow towards twice that.
    pub(crate) initial_interval: Option<IntOrText>,
    /// No attempt starts later than this after the first.
    pub(crate) timeout: Option<IntOrText>,
    /// Statuses such as `503`, and ranges such as `500-599`.
    pub(crate) status: Vec<IntOrText>,
    /// With `status`, a larger request gets 413. The default is 2 MiB, and -1 is no limit.
    pub(crate) max_request_body_bytes: Option<i64>,
    pub(crate) disable_retry_on_network_error: bool,
    /// Repeat a POST, PATCH or LOCK that the backend has seen.
    pub(crate) retry_non_idempotent_method: bool,
}

/// Removes a prefix from the path, and puts it in `X-Forwarded-Prefix`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StripPrefix {
    pub(crate) prefixes: Vec<String>,
    /// If nothing is left, a later Middleware sees `/` and not an empty path.
    pub(crate) force_slash: bool,
}

/// Removes a prefix that matches from the path, and puts it in `X-Forwarded-Prefix`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StripPrefixRegex {
    pub(crate) regex: Vec<String>,
}
