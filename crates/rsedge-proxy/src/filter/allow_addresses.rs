//! Lets only clients from some networks in, or keeps those out.

use http::StatusCode;
use ipnet::IpNet;
use rsedge_table::filter::AllowAddresses;

use super::{Call, client_key};
use crate::config;
use crate::request::Answer;

const NOT_ALLOWED: &str = "this address is not allowed here";

pub(super) fn apply(filter: &AllowAddresses, call: &Call<'_>) -> Result<(), Answer> {
    match client_key::address(&filter.client, call) {
        Some(address) if config::contains(&filter.ranges, address) => Ok(()),
        _ => Err(Answer::new(filter.status, NOT_ALLOWED)),
    }
}

pub(super) fn deny(ranges: &[IpNet], call: &Call<'_>) -> Result<(), Answer> {
    if client_key::is_among(ranges, call) { Err(Answer::new(StatusCode::FORBIDDEN, NOT_ALLOWED)) } else { Ok(()) }
}
