//! `rsedge.io/` annotations.

use rsedge_table::Protocol;

use super::{Annotation, Objection, Options};
use crate::diagnostic::Problem;

pub(super) fn read(annotation: &Annotation<'_>, options: &mut Options) -> Result<(), Objection> {
    match annotation.key {
        "ssl-passthrough" => options.passthrough = annotation.boolean()?,
        "backend-protocol" => {
            options.protocol = Some(match annotation.value.to_ascii_lowercase().as_str() {
                "http" => Protocol::Http1,
                "h2c" => Protocol::H2c,
                "https" => Protocol::Https,
                _ => return Err(annotation.invalid("http, h2c or https")),
            });
        }
        _ => {
            let cause = format!("{} is not an annotation of rsedge, and may be a misspelt guard", annotation.name);
            return Err(Objection::Closes(Problem::new(cause, "Correct or remove it")));
        }
    }
    Ok(())
}
