//! Cookies that keep a client with one backend or endpoint.

use aws_lc_rs::digest::{SHA256, digest};
use http::header::COOKIE;
use http::{HeaderMap, HeaderValue};
use rsedge_table::StickyCookie;

/// Stands for a name without showing it, and is the same on every replica.
pub(super) fn token(name: &str) -> String {
    digest(&SHA256, name.as_bytes()).as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The value that the client sent.
pub(super) fn read<'a>(cookie: &StickyCookie, headers: &'a HeaderMap) -> Option<&'a str> {
    let mut pairs = headers.get_all(COOKIE).into_iter().flat_map(|field| field.as_bytes().split(|&byte| byte == b';'));
    let value = pairs.find_map(|pair| pair.trim_ascii().strip_prefix(cookie.name.as_bytes())?.strip_prefix(b"="))?;
    str::from_utf8(value).ok()
}

/// A value for `Set-Cookie`.
pub(super) fn write(cookie: &StickyCookie, token: &str) -> Option<HeaderValue> {
    HeaderValue::try_from(format!("{}={token}{}", cookie.name, cookie.attributes)).ok()
}
