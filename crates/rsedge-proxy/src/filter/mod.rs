//! Filters: what a route does to a request besides forwarding it. Each has a file of its own.

mod redirect_to_https;

use http::request::Parts;
use rsedge_table::Filter;

use crate::client::Session;
use crate::request::Answer;

/// Runs the filters in order. The first that answers ends the request.
pub(crate) fn apply(filters: &[Filter], session: &Session, head: &Parts) -> Result<(), Answer> {
    filters.iter().try_for_each(|filter| match filter {
        Filter::RedirectToHttps { port } => redirect_to_https::apply(*port, session, head),
    })
}
