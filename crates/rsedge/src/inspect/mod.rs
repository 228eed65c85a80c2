//! `check`, `routes` and `explain`: each translates a cluster or files as `run` would, and prints what comes of it.

mod explanation;
mod page;
mod report;
mod setup;
mod table;

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use rsedge_controller::Report;
use rsedge_controller::cluster::Examination;
use rsedge_controller::migration::{Outlook, Plan};
use serde::Serialize;

use self::page::Page;
use self::setup::Setup;
use crate::cli::{InspectFlags, Output};
use crate::explain::Question;
use crate::view;

pub(crate) async fn check(flags: InspectFlags) -> anyhow::Result<ExitCode> {
    #[derive(Serialize)]
    struct Checked<'a> {
        #[serde(flatten)]
        report: Option<&'a Report>,
        installation: Option<&'a Examination>,
        migration: Option<&'a Outlook>,
    }

    let setup = Setup::find(&flags).await?;
    let snapshot = setup.snapshot().await;
    let read = snapshot.as_ref().ok();
    // Even if the routes could not be read: the cause may be among what it finds.
    let examination = setup.examine(read.map(|(store, builder)| (store, builder))).await;
    let report = read.map(|(store, builder)| Report::new(store, builder, setup.reads_files()));
    let outlook = if read.is_some() { setup.outlook().await? } else { None };
    if report.is_some() || examination.is_some() {
        let checked =
            Checked { report: report.as_ref(), installation: examination.as_ref(), migration: outlook.as_ref() };
        show(&flags, &setup, &checked, |page| {
            report::write(page, checked.report, checked.installation);
            checked.migration.iter().for_each(|outlook| report::write_outlook(page, outlook));
        })?;
    }
    snapshot?;
    let is_well =
        report.is_some_and(|report| report.refused.is_empty()) && outlook.is_none_or(|outlook| outlook.dark.is_empty());
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(crate) async fn routes(flags: InspectFlags) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Listed {
        routes: Vec<view::Route>,
    }

    let setup = Setup::find(&flags).await?;
    let table = setup.survey().await?.table;
    let listed = Listed { routes: view::routes(&table, &view::entry_points(&setup.entry_points, &table)).collect() };
    show(&flags, &setup, &listed, |page| table::write(page, &listed.routes))
}

pub(crate) async fn explain(question: Question, flags: InspectFlags) -> anyhow::Result<()> {
    let setup = Setup::find(&flags).await?;
    let mut explanation = question.answer(&setup.survey().await?, &setup.entry_points)?;
    if setup.reads_files() && !explanation.problems.is_empty() {
        explanation.notes.push("Only the files were read, so what is only in a cluster counts as missing".into());
    }
    show(&flags, &setup, &explanation, |page| explanation::write(page, &explanation))
}

/// What `migrate` has found, and written.
pub(crate) fn show_plan(plan: &Plan, files: &[&str], folder: &Path) -> anyhow::Result<()> {
    let mut page = Page::default();
    page.put(page::GOOD, "Wrote:").line(format!(" {}", files.join(", ")));
    if !plan.untranslated.is_empty() {
        page.heading(page::DOUBTFUL, "Not translated");
    }
    for setting in &plan.untranslated {
        page.line(format!("  {setting}"));
    }
    report::write_outlook(&mut page, &plan.outlook);
    page.gap().line(format!("Nothing in the cluster was changed. Go on with {}.", folder.join("STEPS.md").display()));
    print(page.text())
}

/// To standard output, without its colours unless that is a terminal. A reader may stop early.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn show(
    flags: &InspectFlags,
    setup: &Setup,
    result: impl Serialize,
    write: impl FnOnce(&mut Page),
) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        #[serde(flatten)]
        result: T,
        settings: Option<&'a str>,
    }

    let settings = setup.provenance.as_deref();
    match flags.output {
        Output::Json => print(&(serde_json::to_string_pretty(&Document { result, settings })? + "\n")),
        Output::Text => {
            let mut page = Page::default();
            write(&mut page);
            if let Some(settings) = settings {
                page.gap().put(page::QUIET, format!("Settings: {settings}.")).end();
            }
            print(page.text())
        }
    }
}
