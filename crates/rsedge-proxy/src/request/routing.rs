//! Finds a request's route, and refuses requests that could be taken for another's.

use std::sync::Arc;

use http::request::Parts;
use rsedge_table::{Connection, Handshake, Request, Route, Table, path};

use super::{Answer, authority};
use crate::client::Session;

pub(super) fn find<'a>(table: &'a Table, session: &Session, head: &Parts) -> Result<&'a Arc<Route>, Answer> {
    let (entry_point, authority) = (&session.entry_point().name, authority(&head.headers)?);
    let connection = Connection {
        entry_point,
        tls: session.is_tls(),
        peer: session.peer.ip(),
        host: &authority.name,
        protocols: &[],
    };
    // The handshake may have named another host, with weaker demands.
    if let Some(handshake) = &session.handshake
        && (table.tunnel(&connection, session.entry_point().tls).is_some()
            || table.handshake(entry_point, connection.host) != handshake)
    {
        return Err(Answer::Misdirected);
    }

    let request = Request {
        connection,
        path: head.uri.path(),
        query: head.uri.query(),
        method: &head.method,
        headers: &head.headers,
    };
    let route = table.route(&request).ok_or(Answer::NoRoute)?;
    // A wildcard's route can be reached under the policy of a host that has routes of its own.
    if matches!(route.handshake, Handshake::Custom(_)) && session.handshake.as_ref() != Some(&route.handshake) {
        return Err(Answer::Misdirected);
    }
    if let Some(path) = path::lenient_reading(request.path)
        && let Some(other) = table.route(&Request { path: &path, ..request })
        && other.is_guarded()
        && !Arc::ptr_eq(other, route)
    {
        return Err(Answer::AmbiguousPath);
    }
    Ok(route)
}
