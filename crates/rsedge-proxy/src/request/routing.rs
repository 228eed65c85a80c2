//! Finds a request's route, and refuses requests that could be taken for another's.

use std::sync::Arc;

use http::request::Parts;
use rsedge_table::{Request, Route, Table, path};

use super::{Answer, authority};
use crate::client::Session;

pub(super) fn find<'a>(table: &'a Table, session: &Session, head: &Parts) -> Result<&'a Arc<Route>, Answer> {
    let entry_point = session.entry_point();
    let authority = authority(&head.headers)?;
    if entry_point.tls && table.tunnel(&entry_point.name, &authority.name).is_some() {
        return Err(Answer::Misdirected);
    }

    let request = Request {
        entry_point: &entry_point.name,
        tls: entry_point.tls,
        host: &authority.name,
        path: head.uri.path(),
        query: head.uri.query(),
        method: &head.method,
        headers: &head.headers,
    };
    let route = table.route(&request).ok_or(Answer::NoRoute)?;
    if let Some(path) = path::lenient_reading(request.path)
        && let Some(other) = table.route(&Request { path: &path, ..request })
        && other.is_guarded()
        && !Arc::ptr_eq(other, route)
    {
        return Err(Answer::AmbiguousPath);
    }
    Ok(route)
}
