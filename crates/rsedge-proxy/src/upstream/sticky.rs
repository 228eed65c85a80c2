//! What keeps a client with one backend or endpoint: a cookie, or a hash of something in its requests.

use std::hash::BuildHasher;
use std::net::SocketAddr;

use aws_lc_rs::digest::{SHA256, digest};
use foldhash::quality::FixedState;
use http::header::COOKIE;
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use rsedge_table::StickyCookie;

/// Which endpoint a request should get, if that one is healthy.
#[derive(Clone, Copy)]
pub(crate) enum Affinity<'a> {
    Token(&'a str),
    Hash(u64),
}

impl<'a> Affinity<'a> {
    /// Requests without a key are spread as usual, so that they do not all fall on one endpoint.
    pub(crate) fn set(key: &str, head: &mut Parts) {
        if !key.is_empty() {
            head.extensions.insert(Affinity::Hash(FixedState::default().hash_one(key)));
        }
    }

    pub(super) fn of(token: Option<&'a str>, head: &Parts) -> Option<Self> {
        token.map(Self::Token).or_else(|| head.extensions.get::<Affinity<'static>>().copied())
    }
}

/// The endpoint with the highest wins, so one that comes or goes moves only its own share of the keys.
pub(super) fn score(hash: u64, endpoint: SocketAddr) -> u64 {
    FixedState::default().hash_one((hash, endpoint))
}

/// Stands for a name without showing it, and is the same on every replica.
pub(super) fn token(name: &str) -> String {
    digest(&SHA256, name.as_bytes()).as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The value that the client sent.
pub(super) fn read<'a>(cookie: &StickyCookie, headers: &'a HeaderMap) -> Option<&'a str> {
    self::cookie(&cookie.name, headers)
}

pub(crate) fn cookie<'a>(name: &str, headers: &'a HeaderMap) -> Option<&'a str> {
    let mut pairs = headers.get_all(COOKIE).into_iter().flat_map(|field| field.as_bytes().split(|&byte| byte == b';'));
    let value = pairs.find_map(|pair| pair.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    str::from_utf8(value).ok()
}

/// A value for `Set-Cookie`.
pub(super) fn write(cookie: &StickyCookie, token: &str) -> Option<HeaderValue> {
    HeaderValue::try_from(format!("{}={token}{}", cookie.name, cookie.attributes)).ok()
}
