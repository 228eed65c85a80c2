//! What the proxy tells of its traffic: metrics, the access log and traces.
//!
//! Each request has a `record`. When it ends it counts on one of its worker's `meters`, which is that
//! worker's row of a `series`. Only with the access log or traces on does it also gather a `story`.

mod access_log;
mod exposition;
mod meters;
mod outlet;
mod passage;
mod record;
mod series;
mod story;
mod trace;

use opentelemetry_sdk::trace::SdkTracer;

pub use self::access_log::{AccessLog, LogFormat};
pub use self::exposition::{MetricKind, Page, Totals, labels};
pub(crate) use self::meters::{Meter, Meters};
pub use self::outlet::Outlet;
pub(crate) use self::passage::Passage;
pub(crate) use self::record::Record;
pub(crate) use self::series::Count;
pub use self::series::Metrics;
pub(crate) use self::story::Trail;

/// Those who want to hear of each request. Metrics are always kept.
#[derive(Default)]
pub struct Observers {
    pub access_log: Option<AccessLog>,
    pub tracer: Option<SdkTracer>,
}
