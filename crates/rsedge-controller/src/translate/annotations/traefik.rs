//! `traefik.ingress.kubernetes.io/` annotations on an Ingress.

use super::{Annotation, Objection, Options};
use crate::diagnostic::Problem;

pub(super) fn read(
    annotation: &Annotation<'_>,
    options: &mut Options,
    entry_points: &[String],
) -> Result<(), Objection> {
    match annotation.key {
        "router.entrypoints" => return read_entry_points(annotation, options, entry_points),
        "router.middlewares" => {
            options.middlewares =
                annotation.value.split(',').map(str::trim).filter(|id| !id.is_empty()).map(str::to_owned).collect();
        }
        "router.tls" => options.tls_only |= annotation.boolean()?,
        "router.priority" => {
            let priority: i64 = annotation.value.parse().map_err(|_| annotation.invalid("a whole number"))?;
            options.priority = Some(priority).filter(|&priority| priority != 0);
        }
        "router.pathmatcher" if annotation.value == "PathPrefix" => {}
        "router.pathmatcher" | "router.rulesyntax" => {
            options.has_patterns = true;
            return Err(Objection::Closes(annotation.unsupported()));
        }
        key if key == "router.tls.certresolver" || key.starts_with("router.tls.domains.") => {
            options.tls_only = true;
            return Err(Objection::Ignored(annotation.unsupported()));
        }
        // Traefik reads `service.` keys from Services alone.
        key if key.starts_with("router.observability.") || key.starts_with("service.") => {
            return Err(Objection::Ignored(annotation.unsupported()));
        }
        _ => return Err(Objection::Closes(annotation.unsupported())),
    }
    Ok(())
}

/// An unknown name is skipped. It never widens the route to all entry points.
fn read_entry_points(annotation: &Annotation<'_>, options: &mut Options, ours: &[String]) -> Result<(), Objection> {
    let names = annotation.value.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned);
    let (known, unknown): (Vec<_>, Vec<_>) = names.partition(|name| ours.contains(name));
    if known.is_empty() && unknown.is_empty() {
        return Ok(());
    }
    let problem = Problem::new(
        format!("{} names {}, but the entry points are {}", annotation.name, unknown.join(", "), ours.join(", ")),
        "Correct the name, or add the entry point with --listen",
    );
    let result = match (known.is_empty(), unknown.is_empty()) {
        (_, true) => Ok(()),
        (false, false) => Err(Objection::Ignored(problem)),
        (true, false) => Err(Objection::Closes(problem)),
    };
    options.entry_points = Some(known);
    result
}
