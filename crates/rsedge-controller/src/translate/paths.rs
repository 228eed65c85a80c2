//! Reads the path of an Ingress rule.

use rsedge_table::PathMatch;

use crate::diagnostic::Problem;
use crate::objects::IngressPath;

pub(super) fn read(path: &IngressPath) -> Result<PathMatch, Problem> {
    let read = match path.path_type.as_str() {
        "Exact" => PathMatch::exact,
        "Prefix" => PathMatch::segments,
        // As Traefik and ingress-nginx both read it. Only a file can leave the type out.
        "ImplementationSpecific" | "" => PathMatch::characters,
        other => {
            return Err(Problem::new(
                format!("pathType {other:?} does not exist"),
                "Use Exact, Prefix or ImplementationSpecific",
            ));
        }
    };
    let text = path.path.as_deref().unwrap_or("/");
    read(text)
        .map_err(|error| Problem::new(format!("the path {text:?} {error}"), "Write the path as it stands in a URL"))
}

/// The start of a path that cannot be used, up to the first character that may not mean itself.
/// Closing that keeps the path's requests from a broader route.
pub(super) fn literal_prefix(path: &IngressPath) -> PathMatch {
    let text = path.path.as_deref().unwrap_or("").trim_start_matches('^');
    let end = text.find(['%', '\\', '.', '+', '*', '?', '(', ')', '|', '[', '{', '^', '$']).unwrap_or(text.len());
    let mut literal = text[..end].to_owned();
    // The character before a quantifier may be absent.
    if text[end..].starts_with(['*', '?', '{']) {
        literal.pop();
    }
    PathMatch::characters(&format!("/{literal}")).unwrap_or_else(|_| PathMatch::any())
}
