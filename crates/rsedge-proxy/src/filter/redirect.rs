//! Sends the client to another URL.

use http::header::LOCATION;
use http::{HeaderValue, Method};
use rsedge_table::filter::{Redirect, RedirectTarget};

use super::{Call, Values};
use crate::request::{self, Answer, forwarded};

pub(super) fn apply(filter: &Redirect, call: &Call<'_>) -> Result<(), Answer> {
    let location = match &filter.target {
        RedirectTarget::Scheme { scheme, port } => with_scheme(scheme, *port, call)?,
        RedirectTarget::Replace { pattern, replacement } => {
            let url = call.url();
            Some(pattern.replace_all(&url, replacement).into_owned()).filter(|new| *new != url)
        }
        RedirectTarget::To { location, pattern: None } => Some(Values::of(call).text(location)),
        RedirectTarget::To { location, pattern: Some(pattern) } => {
            Values::matching(call, pattern).map(|values| values.text(location))
        }
    };
    let Some(location) = location else { return Ok(()) };
    let location = HeaderValue::try_from(location).map_err(|_| Answer::BadPath)?;
    let status = if call.head.method == Method::GET { filter.status_for_get } else { filter.status_for_others };
    Err(Answer::with_headers(status, "this is served at another URL", [(LOCATION, location)]))
}

fn with_scheme(scheme: &str, port: Option<u16>, call: &Call<'_>) -> Result<Option<String>, Answer> {
    let claimed = call.head.headers.get(&forwarded::PROTO).map(|claim| claim.as_bytes().to_ascii_lowercase());
    let current = match claimed.as_deref() {
        Some(b"http" | b"ws") => "http",
        Some(b"https" | b"wss") => "https",
        _ => call.scheme(),
    };
    let authority = request::authority(&call.head.headers)?;
    let port = unless_usual(scheme, port);
    if (current, unless_usual(current, authority.port)) == (scheme, port) {
        return Ok(None);
    }
    let host = match call.host().rsplit_once(':') {
        _ if authority.name.is_empty() => return Err(Answer::BadHost),
        Some((host, _)) if !call.host().ends_with(']') => host,
        _ => call.host(),
    };
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    Ok(Some(format!("{scheme}://{host}{port}{}", call.head.uri)))
}

fn unless_usual(scheme: &str, port: Option<u16>) -> Option<u16> {
    port.filter(|&port| !matches!((scheme, port), ("http", 80) | ("https", 443)))
}
