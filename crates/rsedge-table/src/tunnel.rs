//! Routes for whole connections, whose bytes rsedge does not read.

use std::cmp::Reverse;
use std::sync::Arc;

use ipnet::IpNet;

use crate::filter::ClientAddress;
use crate::{Backends, Condition, Connection, Filter, Handshake, HostMatch, Origin};

#[derive(Debug, PartialEq)]
pub struct Tunnel {
    pub origin: Arc<Origin>,
    /// By the server name in the TLS handshake.
    pub host: HostMatch,
    /// All must hold.
    pub conditions: Vec<Condition>,
    /// Of the tunnels that match, the highest wins.
    pub priority: i64,
    pub precedence: Precedence,
    pub transport: Transport,
    pub guards: Vec<ConnectionGuard>,
    /// `None` if the tunnel is refused: its connections are closed.
    pub backends: Option<Backends>,
}

/// Where a tunnel stands against the HTTP routes on the same port, first to last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    /// Before those for its own host, but not before those for a narrower one.
    First,
    /// After those that name the host.
    AfterNamed,
    /// After those for any host too.
    Last,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Tcp,
    Udp,
    Passthrough,
    Terminated(Handshake),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConnectionGuard {
    Allow(Vec<IpNet>),
    /// The most connections from one address. Tunnels with the same `name` count together.
    Limit {
        name: Arc<str>,
        most: u32,
    },
}

impl ConnectionGuard {
    /// The same guard as the filter, for a connection whose requests are not read, if there is one.
    pub fn like(filter: &Filter) -> Option<Self> {
        match filter {
            Filter::AllowAddresses(allow) if allow.client == ClientAddress::default() => {
                Some(Self::Allow(allow.ranges.clone()))
            }
            _ => None,
        }
    }
}

impl Tunnel {
    /// Orders tunnels, best first.
    pub fn rank(&self) -> impl Ord + '_ {
        (self.precedence != Precedence::First, Reverse(self.priority), &self.origin)
    }

    pub fn is_tls(&self) -> bool {
        matches!(self.transport, Transport::Passthrough | Transport::Terminated(_))
    }

    pub(crate) fn admits(&self, connection: &Connection<'_>) -> bool {
        self.is_tls() == connection.tls && self.conditions.iter().all(|condition| condition.evaluate(connection, None))
    }
}
