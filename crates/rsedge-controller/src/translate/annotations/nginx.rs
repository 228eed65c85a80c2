//! `nginx.ingress.kubernetes.io/` annotations: which are harmless to ignore, and which close a route.

use super::{Annotation, Objection, Options};

pub(super) fn read(annotation: &Annotation<'_>, options: &mut Options) -> Result<(), Objection> {
    let Annotation { key, value, .. } = *annotation;
    match key {
        // cert-manager puts this on every solver.
        "whitelist-source-range" | "allowlist-source-range" if allows_everyone(value) => return Ok(()),
        "ssl-redirect" | "force-ssl-redirect" | "ssl-passthrough" | "use-regex" | "enable-cors" | "canary"
            if !annotation.boolean()? =>
        {
            return Ok(());
        }
        "use-regex" | "rewrite-target" => options.has_patterns = true,
        "server-snippet" => options.closes_hosts = true,
        _ if is_tuning(key) => return Err(Objection::Ignored(annotation.unsupported())),
        _ => {}
    }
    Err(Objection::Closes(annotation.unsupported()))
}

fn allows_everyone(ranges: &str) -> bool {
    ["0.0.0.0/0", "::/0"].iter().all(|all| ranges.split(',').any(|range| range.trim() == *all))
}

fn is_tuning(key: &str) -> bool {
    key.ends_with("-timeout") || key.contains("buffer") || key == "proxy-body-size"
}
