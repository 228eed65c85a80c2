use http::header::LOCATION;
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};

use crate::challenge;
use crate::client::Session;
use crate::request::{self, Answer};

pub(super) fn apply(
    port: Option<u16>,
    status_for_get: StatusCode,
    session: &Session,
    head: &Parts,
) -> Result<(), Answer> {
    if request::is_https(&head.headers) || head.uri.path().starts_with(challenge::PATH) {
        return Ok(());
    }
    let authority = request::authority(&head.headers)?;
    if authority.name.is_empty() {
        return Err(Answer::BadHost);
    }
    // A client that names our own port has no port mapping in front of it, so 443 would be wrong.
    let direct = || tls_port(session).filter(|_| authority.port == Some(session.local_port()));
    let location = match port.or_else(direct) {
        None | Some(443) => format!("https://{}{}", authority.name, head.uri),
        Some(port) => format!("https://{}:{port}{}", authority.name, head.uri),
    };
    let location = HeaderValue::try_from(location).map_err(|_| Answer::BadPath)?;
    let status = if head.method == Method::GET { status_for_get } else { StatusCode::PERMANENT_REDIRECT };
    Err(Answer::with_headers(status, "this host is served over HTTPS", [(LOCATION, location)]))
}

fn tls_port(session: &Session) -> Option<u16> {
    let shared = &session.worker.shared;
    shared.config.entry_points.iter().zip(&shared.ports).find(|(entry_point, _)| entry_point.tls).map(|(_, port)| *port)
}
