//! Operational logs, to standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub(crate) fn init(level: LevelFilter) {
    // Libraries stay silent: at their finer levels they print headers and API answers, secrets included.
    let ours = Targets::new().with_target("rsedge", level);
    // Reporting a failed write would panic, with standard error closed.
    let text =
        tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(ours).with(text).init();
}
