//! The text of `rsedge check`.

use std::collections::BTreeMap;

use rsedge_controller::cluster::Examination;
use rsedge_controller::migration::Outlook;
use rsedge_controller::{Affected, Finding, Object, Report};

use super::page::{BAD, DOUBTFUL, GOOD, PLAIN, Page, QUIET, STRONG};
use crate::view::counted;

/// How many objects of one finding the text names. The JSON has them all.
const NAMED_OBJECTS: usize = 5;

/// The gravest comes last, where a terminal leaves it in sight.
pub(super) fn write(page: &mut Page, report: Option<&Report>, examination: Option<&Examination>) {
    if let Some(report) = report {
        page.put(GOOD, "Served:").line(format!(" {}", count(report.served.iter())));
        for object in &report.served {
            page.line(format!("  {object}"));
        }
        for (style, title, verb, findings) in [
            (STRONG, "Ignored", "leaves out", &report.ignored),
            (STRONG, "Notes: not in these files, so taken to be in the cluster", "concerns", &report.notes),
            (DOUBTFUL, "Warnings", "concerns", &report.warnings),
            (BAD, "Refused", "closes routes of", &report.refused),
        ] {
            if !findings.is_empty() {
                page.heading(style, title);
            }
            findings.iter().for_each(|finding| write_finding(page, verb, finding));
        }
    }

    let Some(Examination { findings, unexamined }) = examination else { return };
    match findings.is_empty() {
        true => page.gap().put(GOOD, "Installation:").line(" no fault found"),
        false => page.heading(BAD, "Installation"),
    };
    findings.iter().for_each(|finding| write_finding(page, "concerns", finding));
    for gap in unexamined {
        page.put(QUIET, format!("  Not examined: {gap}.")).end();
    }
}

/// Nothing, where there is nothing to say.
pub(super) fn write_outlook(page: &mut Page, Outlook { dark, warnings, unexamined }: &Outlook) {
    for (style, title, findings) in
        [(DOUBTFUL, "Different without Traefik", warnings), (BAD, "Dark without Traefik", dark)]
    {
        if !findings.is_empty() {
            page.heading(style, title);
        }
        findings.iter().for_each(|finding| write_finding(page, "concerns", finding));
    }
    if !unexamined.is_empty() {
        page.gap().put(QUIET, format!("Not examined for references to Traefik: {}.", unexamined.join("; "))).end();
    }
}

fn write_finding(page: &mut Page, verb: &str, Finding { cause, cure, objects }: &Finding) {
    page.put(PLAIN, "  ").put(STRONG, format!("{cause}."));
    page.line(format!(" This {verb} {}:", count(objects.iter().map(|affected| &affected.object))));
    for Affected { object, effects } in objects.iter().take(NAMED_OBJECTS) {
        page.line(format!("    {object}: {}", effects.join("; ")));
    }
    if objects.len() > NAMED_OBJECTS {
        page.line(format!("    and {} more", objects.len() - NAMED_OBJECTS));
    }
    page.line(format!("    Cure: {cure}."));
}

/// Such as "23 Ingresses and 1 IngressRoute".
fn count<'a>(objects: impl Iterator<Item = &'a Object>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    objects.for_each(|object| *counts.entry(object.kind).or_default() += 1);
    let phrases: Vec<_> = counts.into_iter().map(|(kind, count)| counted(count, kind)).collect();
    if phrases.is_empty() { "nothing".into() } else { phrases.join(" and ") }
}
