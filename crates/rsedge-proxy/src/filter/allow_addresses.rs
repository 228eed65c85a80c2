//! Lets only clients from some networks in.

use rsedge_table::filter::AllowAddresses;

use super::{Call, client_key};
use crate::config;
use crate::request::Answer;

pub(super) fn apply(filter: &AllowAddresses, call: &Call<'_>) -> Result<(), Answer> {
    match client_key::address(&filter.client, call) {
        Some(address) if config::contains(&filter.ranges, address) => Ok(()),
        _ => Err(Answer::new(filter.status, "this address is not allowed here")),
    }
}
