//! Filters that ask who the user is.

use std::collections::BTreeMap;
use std::time::Duration;

use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue};

use super::{Buffer, PasswordHash};
use crate::{Backends, Pattern};

#[derive(Clone, Debug, PartialEq)]
pub struct BasicAuth {
    pub users: BTreeMap<String, PasswordHash>,
    /// The value of `WWW-Authenticate`.
    pub challenge: HeaderValue,
    /// Tells the backend the user's name.
    pub user_header: Option<HeaderName>,
    /// Keeps `Authorization` from the backend.
    pub hide_credentials: bool,
}

/// Asks a server about each request. A 2xx lets it pass, and any other answer goes to the client.
#[derive(Clone, Debug, PartialEq)]
pub struct ForwardAuth {
    pub server: Backends,
    pub host: HeaderValue,
    pub target: PathAndQuery,
    pub timeout: Duration,
    /// Ask with the request's method, and not with GET.
    pub same_method: bool,
    /// Send the request's body too. One that is too large gets 401.
    pub body: Option<Buffer>,
    /// Which of the request's headers the server gets. `None` is all.
    pub request_headers: Option<Vec<HeaderName>>,
    pub claims: ForwardedClaims,
    /// An answer that is too large becomes 401.
    pub answer: Buffer,
    /// Headers that the backend gets from the server's answer, and never from the client.
    pub identity_headers: Vec<HeaderName>,
    /// More of those, by their names written as in `X-Auth-User`.
    pub identity_pattern: Option<Pattern>,
    /// The cookies of a 2xx that go to the client, in place of the backend's of the same names.
    pub cookies: Vec<String>,
    /// Where a 401 sends the client instead.
    pub sign_in: Option<HeaderValue>,
    /// The `scheme://host` that completes a relative `Location` in a refusal. `None` leaves it relative.
    pub location_origin: Option<String>,
}

/// What becomes of the request's `X-Forwarded-*` headers on the way to the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ForwardedClaims {
    /// They stay, and only what they lack is added.
    Keep,
    /// Those for the address, scheme, host, method and URI are overwritten.
    Overwrite,
    /// All are removed first.
    Drop,
}
