//! The table as people and scripts see it. The commands and the dashboard show these types alone, and no
//! secret value gets into them.

mod certificate;
mod filter;
mod route;

use rsedge_proxy::ListenAddress;

pub(crate) use self::certificate::{Certificate, certificates};
pub(crate) use self::filter::Filter;
pub(crate) use self::route::{Action, Route, is_written_priority, routes};

pub(crate) fn port_of(address: ListenAddress) -> u16 {
    match address {
        ListenAddress::Everywhere(port) => port,
        ListenAddress::Only(address) => address.port(),
    }
}

/// Such as "1 user" or "23 Ingresses".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}{}", if noun.ends_with('s') { "es" } else { "s" }),
    }
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
