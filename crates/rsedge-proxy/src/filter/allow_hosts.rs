//! Lets only requests for some hosts in.

use http::HeaderValue;
use rsedge_table::filter::AllowHosts;

use super::Call;
use crate::request::Answer;

pub(super) fn apply(filter: &AllowHosts, call: &Call<'_>) -> Result<(), Answer> {
    let mut stand_ins = filter.host_headers.iter().filter_map(|name| call.head.headers.get(name));
    let host = stand_ins.find(|host| !host.is_empty()).map_or(call.host().as_bytes(), HeaderValue::as_bytes);
    match filter.hosts.iter().any(|allowed| allowed.as_bytes().eq_ignore_ascii_case(host)) {
        true => Ok(()),
        false => Err(Answer::new(filter.status, "this host is not allowed here")),
    }
}
