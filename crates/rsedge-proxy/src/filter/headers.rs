//! Sets and removes headers.

use http::header::SERVER;
use http::{HeaderMap, HeaderName, HeaderValue};
use rsedge_table::filter::{HeaderEdit, ResponseHeaders, When};

use super::{Call, Next};
use crate::request::{Reply, forwarded};

pub(super) fn edit_request(edits: &[HeaderEdit], call: &mut Call<'_>) {
    for edit in edits {
        apply(edit, &mut call.head.headers);
        if edit.name == forwarded::FOR {
            call.hides_peer = edit.value.is_none();
        }
    }
}

pub(super) async fn around(filter: &ResponseHeaders, call: &mut Call<'_>, next: Next<'_>) -> Reply {
    let applies = match &filter.when {
        When::Always => true,
        When::Secure(signs) => {
            call.session.is_tls() || signs.iter().any(|(name, value)| call.head.headers.get(name) == Some(value))
        }
    };
    let mut reply = next.run(call).await;
    for edit in filter.edits.iter().filter(|_| applies) {
        match edit {
            // An empty one is dropped on the way out, where a missing one would be filled in.
            HeaderEdit { name: SERVER, value: None } => {
                drop(reply.headers_mut().insert(SERVER, HeaderValue::from_static("")))
            }
            _ => apply(edit, reply.headers_mut()),
        }
    }
    reply
}

/// Removes what a client says under names that a filter vouches for.
pub(super) fn remove_claims(headers: &mut HeaderMap, is_claim: impl Fn(&HeaderName) -> bool) {
    for name in headers.keys().filter(|name| is_claim(name)).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// Whether CGI and its heirs would take the two names for one.
pub(super) fn reads_as(a: &HeaderName, b: &HeaderName) -> bool {
    let fold = |byte| if matches!(byte, b'_' | b'.') { b'-' } else { byte };
    a.as_str().bytes().map(fold).eq(b.as_str().bytes().map(fold))
}

fn apply(edit: &HeaderEdit, headers: &mut HeaderMap) {
    match &edit.value {
        Some(value) => headers.insert(&edit.name, value.clone()),
        None => headers.remove(&edit.name),
    };
}
