//! What the proxy is told at start.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use ipnet::IpNet;
use rsedge_table::Filter;

use crate::Responder;

#[derive(Clone, Debug)]
pub struct Config {
    pub entry_points: Vec<EntryPoint>,
    pub workers: NonZeroUsize,
    pub limits: Limits,
    /// Sent to backends as `X-Forwarded-Server`.
    pub host_name: String,
    /// Keep the spelling of HTTP/1 header names, and not only their meaning.
    pub preserve_header_case: bool,
    /// `None` if ACME is off.
    pub challenges: Option<Responder>,
    /// Each worker calls this twice a second, for the allocator's sake.
    pub reclaim_memory: fn(),
}

#[derive(Clone, Debug, PartialEq)]
pub struct EntryPoint {
    pub name: String,
    pub address: ListenAddress,
    /// Every route is served over TLS here. Elsewhere, only those that ask for it.
    pub tls: bool,
    pub udp: bool,
    /// Peers whose `X-Forwarded-*` headers are believed.
    pub trusted_proxies: Vec<IpNet>,
    /// Peers that may start a connection with a PROXY protocol header.
    pub proxy_protocol: Vec<IpNet>,
    /// Applied to every request before it is routed.
    pub filters: Vec<Filter>,
}

impl EntryPoint {
    /// For HTTP without TLS, trusting nobody.
    pub fn plain(name: &str, address: ListenAddress) -> Self {
        let (trusted_proxies, proxy_protocol, filters) = Default::default();
        Self { name: name.into(), address, tls: false, udp: false, trusted_proxies, proxy_protocol, filters }
    }
}

pub(crate) fn contains(ranges: &[IpNet], address: IpAddr) -> bool {
    ranges.iter().any(|range| range.contains(&address))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListenAddress {
    /// This port on every IPv4 address, and on every IPv6 address where the host has IPv6.
    Everywhere(u16),
    Only(SocketAddr),
}

impl FromStr for ListenAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.strip_prefix(':') {
            Some(port) => port.parse().map(Self::Everywhere).ok(),
            None => text.parse().map(Self::Only).ok(),
        };
        parsed.ok_or_else(|| format!("{text:?} is not an address such as :8000, 127.0.0.1:8000 or [::1]:8000"))
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everywhere(port) => write!(f, ":{port}"),
            Self::Only(address) => address.fmt(f),
        }
    }
}

/// The command line has the defaults, and `docs/limits.md` what happens past each limit.
#[derive(Clone, Debug)]
pub struct Limits {
    pub head_bytes: u32,
    pub head_fields: usize,
    pub hello_bytes: usize,
    pub head_timeout: Duration,
    pub body_timeout: Duration,
    pub response_timeout: Option<Duration>,
    pub idle_timeout: Duration,
    pub http2_streams: u32,
    pub connect_stagger: Duration,
    pub connect_timeout: Duration,
    pub backend_idle_timeout: Duration,
    pub udp_idle_timeout: Duration,
    pub connections: u32,
    /// Where buffered bodies go that do not stay in memory, and how much of them in all.
    pub spill_folder: PathBuf,
    pub spill_bytes: u64,
}

impl Limits {
    /// The limit to give hyper, which parses on the heap once it is given any, its own default too.
    pub(crate) fn unusual_head_fields(&self) -> Option<usize> {
        Some(self.head_fields).filter(|&fields| fields != 100)
    }

    /// hyper's buffer for one direction of an HTTP/1 connection, which must hold a whole head.
    pub(crate) fn http1_buffer_bytes(&self) -> usize {
        (self.head_bytes as usize).max(128 * 1024)
    }
}
