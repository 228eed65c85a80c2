//! Turns Kubernetes objects into a routing table, diagnostics and Ingress status.
//!
//! `cluster` or `files` puts trimmed `objects` into the `store`. `translate` is a pure function of the
//! store, and `builder` caches its results and assembles the table.
//!
//! This crate is internal to rsedge. Its API changes without notice.

mod acme;
mod builder;
pub mod cluster;
mod diagnostic;
pub mod files;
mod key;
pub mod migration;
mod objects;
mod reconciler;
mod report;
mod settings;
mod store;
mod survey;
mod translate;
mod vitals;

pub use acme::{AcmePolicy, Domain};
pub use builder::Builder;
pub use diagnostic::{Diagnostic, Severity, one_line};
pub use key::Key;
pub use objects::Address;
pub use objects::traefik::definitions::custom_resource_definitions;
pub use report::{Affected, Finding, Object, Report};
pub use settings::{Class, Dialect, EntryPoint, PortRef, ServiceRef, Settings};
pub use store::{Change, Store};
pub use survey::{Survey, Surveys};
pub use vitals::{AcmeReading, Reading, Vitals};
