//! `rsedge.io/` annotations.

use super::{Annotation, Objection, Options};
use crate::diagnostic::Problem;
use crate::translate::backend::Scheme;

pub(super) fn read(annotation: &Annotation<'_>, options: &mut Options) -> Result<(), Objection> {
    match annotation.key {
        "acme" => options.acme = annotation.boolean()?,
        "ssl-passthrough" => options.passthrough = annotation.boolean()?,
        "backend-protocol" => {
            options.scheme =
                Some(Scheme::named(annotation.value).ok_or_else(|| annotation.invalid("http, h2c or https"))?)
        }
        _ => {
            let cause = format!("{} is not an annotation of rsedge, and may be a misspelt guard", annotation.name);
            return Err(Objection::Closes(Problem::new(cause, "Correct or remove it")));
        }
    }
    Ok(())
}
