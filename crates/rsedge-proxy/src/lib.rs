//! The data plane: listeners, TLS, passthrough, HTTP and backend pools. It knows no Kubernetes.
//!
//! A connection arrives through `accept`, is opened and served in `client`, has its requests routed
//! in `request`, and reaches a backend through `upstream`. All of that happens on one `worker`, and
//! `observe` counts and logs it.
//!
//! This crate is internal to rsedge. Its API changes without notice.

mod accept;
mod challenge;
mod client;
mod config;
mod cork;
mod filter;
mod observe;
mod request;
mod server;
mod socket;
mod stall;
mod transport;
mod tunnel;
mod upstream;
mod worker;

pub use challenge::{Question, Responder};
pub use config::{Config, EntryPoint, Limits, ListenAddress};
pub use observe::{AccessLog, LogFormat, MetricKind, Metrics, Observers, Outlet, Page, Totals, labels};
pub use server::{Proxy, StartError};
pub use socket::listen;

/// The parsers of untrusted bytes, for the fuzz targets.
#[doc(hidden)]
pub mod parsers {
    pub use crate::client::{Parsed, hello, proxy_header};
    pub use crate::request::client_address;
}
