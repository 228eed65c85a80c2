//! `rsedge check`: translates a cluster or files as `run` would, and says what comes of it.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use rsedge_controller::{Report, cluster, files};

use crate::cli::{CheckFlags, Output};

pub(crate) async fn run(flags: CheckFlags) -> anyhow::Result<ExitCode> {
    let settings = flags.routing.settings(&flags.entry_points.entry_points()?)?;
    let (store, builder) = match &flags.manifests[..] {
        [] => cluster::snapshot(settings, &flags.selection.selection()).await?,
        paths => files::snapshot(paths, settings)?,
    };
    let report = Report::new(&store, &builder, !flags.manifests.is_empty());
    let text = match flags.output {
        Output::Text => report.to_string(),
        Output::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if report.has_refusals() { ExitCode::FAILURE } else { ExitCode::SUCCESS }),
    }
}
