//! The text of `rsedge explain`.

use std::fmt::Display;

use super::page::{BAD, DOUBTFUL, GOOD, PLAIN, Page, QUIET, STRONG};
use crate::explain::{Explanation, Outcome};
use crate::view::Route;

/// The JSON has them all.
const NAMED_ENDPOINTS: usize = 10;

pub(super) fn write(page: &mut Page, explanation: &Explanation) {
    let Explanation { request, verdict, entry_point, certificate, route, near_misses, problems, notes, .. } =
        explanation;
    let style = match verdict.outcome {
        Outcome::Forwarded => GOOD,
        Outcome::Answered => DOUBTFUL,
        Outcome::Failed => BAD,
    };
    page.put(STRONG, request).end().put(style, format!("{}.", verdict.text)).end().end();

    field(page, "Entry point", [format!("{}, on port {}", entry_point.name, entry_point.port)]);
    field(page, "", entry_point.filters.iter().map(|filter| format!("{}: {}", filter.name, filter.detail)));
    field(page, "Certificate", certificate.iter().map(|certificate| &certificate.text));
    field(page, "Client TLS", explanation.client_certificate);
    match route {
        Some(route) => write_route(page, route),
        None => field(page, "Route", ["none"]),
    }

    if !problems.is_empty() {
        page.heading(BAD, "Problems");
    }
    for problem in problems {
        page.put(PLAIN, "  ").put(STRONG, format!("{}: {}.", problem.object, problem.cause)).end();
        page.line(format!("    {}. {}.", problem.effects.join("; "), problem.cure));
    }
    if !near_misses.is_empty() {
        page.heading(STRONG, "Nearly matched");
    }
    for miss in near_misses {
        page.line(format!("  {} of {}", miss.route.place(), miss.route.object)).line(format!("    {}.", miss.reason));
    }
    if !notes.is_empty() {
        page.heading(STRONG, "Notes");
    }
    for note in notes {
        page.line(format!("  {note}."));
    }
}

fn write_route(page: &mut Page, route: &Route) {
    field(page, "Route", [format!("{}, priority {}", route.place(), route.priority_text())]);
    field(page, "Conditions", &route.conditions);
    field(page, "Object", [&route.object]);
    let filters = route.filters.iter().zip(1..);
    field(page, "Filters", filters.map(|(filter, number)| format!("{number}. {}: {}", filter.name, filter.detail)));
    for backend in &route.backends {
        let share = if route.backends.len() > 1 { format!(", gets {}%", backend.percent) } else { String::new() };
        field(page, "Backend", [format!("{}, over {}{share}", backend.name, backend.protocol)]);
        let mut endpoints: Vec<_> = backend.endpoints.iter().take(NAMED_ENDPOINTS).cloned().collect();
        match backend.endpoints.len() {
            0 => endpoints.push("none is ready".into()),
            count if count > NAMED_ENDPOINTS => endpoints.push(format!("and {} more", count - NAMED_ENDPOINTS)),
            _ => {}
        }
        field(page, "Endpoints", endpoints);
    }
}

/// Nothing, if there are no lines.
fn field(page: &mut Page, mut label: &str, lines: impl IntoIterator<Item = impl Display>) {
    for line in lines {
        page.put(QUIET, format!("{:13}", std::mem::take(&mut label))).line(line);
    }
}
