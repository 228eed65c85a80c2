//! What a route can ask of a request besides its host and path.

use http::{HeaderMap, HeaderName, HeaderValue, Method};

/// The parts of a request that routing looks at.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub entry_point: &'a str,
    pub tls: bool,
    /// As [`crate::host::Authority`] gives it.
    pub host: &'a str,
    /// As [`crate::path::canonical`] gives it.
    pub path: &'a str,
    pub query: Option<&'a str>,
    pub method: &'a Method,
    pub headers: &'a HeaderMap,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The request came in on one of these.
    EntryPoint(Vec<String>),
    Tls(bool),
    Method(Method),
    Header(HeaderName, HeaderValue),
    /// A parameter has this name and value, after decoding.
    Query(String, String),
}

impl Condition {
    pub fn holds(&self, request: &Request<'_>) -> bool {
        match self {
            Self::EntryPoint(names) => names.iter().any(|name| name == request.entry_point),
            Self::Tls(wanted) => request.tls == *wanted,
            Self::Method(method) => request.method == method,
            Self::Header(name, value) => request.headers.get_all(name).iter().any(|sent| sent == value),
            Self::Query(name, value) => form_urlencoded::parse(request.query.unwrap_or("").as_bytes())
                .any(|(sent_name, sent_value)| sent_name == *name && sent_value == *value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_condition_tells_requests_apart() {
        let header = |value| Condition::Header(http::header::ACCEPT, HeaderValue::from_static(value));
        let query = |value: &str| Condition::Query("q".into(), value.into());
        let entry_point = |name: &str| Condition::EntryPoint(vec!["other".into(), name.into()]);
        let mut headers = HeaderMap::new();
        headers.append("accept", HeaderValue::from_static("a"));
        headers.append("accept", HeaderValue::from_static("b"));
        let request = Request {
            entry_point: "web",
            tls: false,
            host: "",
            path: "/",
            query: Some("x=1&q=a%20b"),
            method: &Method::GET,
            headers: &headers,
        };

        for (holds, fails) in [
            (entry_point("web"), entry_point("websecure")),
            (Condition::Tls(false), Condition::Tls(true)),
            (Condition::Method(Method::GET), Condition::Method(Method::PUT)),
            (header("b"), header("c")),
            (query("a b"), query("1")),
        ] {
            assert!(holds.holds(&request), "{holds:?}");
            assert!(!fails.holds(&request), "{fails:?}");
        }
    }
}
