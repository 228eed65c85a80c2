use http::HeaderValue;
use http::request::Parts;

use crate::client::Session;
use crate::request::{self, Answer};

/// A certificate authority asks for this over plain HTTP, when the host may have no certificate yet.
const ACME_CHALLENGES: &str = "/.well-known/acme-challenge/";

pub(super) fn apply(session: &Session, head: &Parts) -> Result<(), Answer> {
    if session.entry_point().tls || head.uri.path().starts_with(ACME_CHALLENGES) {
        return Ok(());
    }
    let authority = request::authority(&head.headers)?;
    let shared = &session.worker.shared;
    // A client that names our own port has no port mapping in front of it, so 443 would be wrong.
    let tls_port = shared.config.entry_points.iter().zip(&shared.ports).find(|(entry_point, _)| entry_point.tls);
    let location = match tls_port {
        Some((_, port)) if *port != 443 && authority.port == Some(session.local_port()) => {
            format!("https://{}:{port}{}", authority.name, head.uri)
        }
        _ => format!("https://{}{}", authority.name, head.uri),
    };
    Err(Answer::Redirect(HeaderValue::try_from(location).map_err(|_| Answer::BadPath)?))
}
