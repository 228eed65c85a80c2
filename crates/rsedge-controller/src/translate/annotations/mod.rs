//! Reads the annotations of every dialect into one set of options.
//!
//! An annotation that is not understood closes the routes, unless it is known not to guard anything.

mod native;
mod nginx;
mod traefik;

use std::collections::BTreeMap;

pub(super) use self::traefik::ServiceOptions;
use super::Translation;
use super::backend::Scheme;
use super::routes::Exposure;
use crate::diagnostic::Problem;
use crate::objects::traefik::CertificateDomain;
use crate::objects::{Annotations, NATIVE_PREFIX, NGINX_PREFIX, TRAEFIK_PREFIX};
use crate::{Dialect, Key};

#[derive(Default)]
pub(super) struct Options {
    pub(super) dialect: Dialect,
    pub(super) passthrough: bool,
    pub(super) scheme: Option<Scheme>,
    pub(super) exposure: Exposure,
    pub(super) middlewares: Vec<Result<Key, Problem>>,
    pub(super) priority: Option<i64>,
    /// Traefik's, for paths of type ImplementationSpecific.
    pub(super) path_matcher: Option<String>,
    pub(super) rule_syntax: Option<String>,
    /// Fill the Secrets of `spec.tls` by ACME.
    pub(super) acme: bool,
    /// Traefik's way to ask for that, with its domains by their number.
    pub(super) has_resolver: bool,
    pub(super) domains: BTreeMap<u32, CertificateDomain>,
    /// An annotation has closed every route of the Ingress.
    pub(super) refused: bool,
    /// It has closed the routes of other Ingresses on the same hosts too.
    pub(super) closes_hosts: bool,
    /// It has also made the paths patterns, so their literal starts are what is closed.
    pub(super) has_patterns: bool,
}

/// Why an annotation did not take full effect.
enum Objection {
    /// It may guard the routes, so they are closed.
    Closes(Problem),
    Ignored(Problem),
}

/// One annotation, as a dialect's reader gets it.
struct Annotation<'a> {
    name: &'a str,
    /// The name less its prefix.
    key: &'a str,
    value: &'a str,
}

impl Annotation<'_> {
    fn boolean(&self) -> Result<bool, Objection> {
        match &*self.value.to_ascii_lowercase() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" => Ok(false),
            _ => Err(self.invalid("\"true\" or \"false\"")),
        }
    }

    fn number(&self) -> Result<i64, Objection> {
        self.value.parse().map_err(|_| self.invalid("a whole number"))
    }

    fn list(&self) -> Vec<String> {
        self.value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    fn invalid(&self, expected: &str) -> Objection {
        Objection::Closes(Problem::new(format!("{} is {:?}", self.name, self.value), format!("Set it to {expected}")))
    }

    fn unsupported(&self) -> Problem {
        Problem::new(
            format!("rsedge does not support {}", self.name),
            "Remove it, if the route is safe and works without it",
        )
    }
}

pub(super) fn read(translation: &mut Translation<'_>, annotations: &Annotations, dialect: Dialect) -> Options {
    let mut options = Options { dialect, ..Options::default() };
    for (name, value) in annotations {
        let under = |prefix| name.strip_prefix(prefix).map(|key| Annotation { name, key, value: value.trim() });
        let result = if let Some(annotation) = under(NATIVE_PREFIX) {
            native::read(&annotation, &mut options)
        } else if let Some(annotation) = under(TRAEFIK_PREFIX).filter(|_| dialect != Dialect::Nginx) {
            traefik::read(&annotation, &mut options, translation)
        } else if let Some(annotation) = under(NGINX_PREFIX).filter(|_| dialect != Dialect::Traefik) {
            nginx::read(&annotation, &mut options)
        } else {
            // The class's own controller ignored it too.
            Ok(())
        };
        match result {
            Ok(()) => {}
            Err(Objection::Ignored(problem)) => translation.warn(problem, "That is ignored"),
            Err(Objection::Closes(problem)) => {
                options.refused = true;
                let effect = if options.closes_hosts { "Its hosts are closed" } else { "Its routes are closed" };
                translation.refuse(problem, effect);
            }
        }
    }
    options
}

/// An error closes the routes that lead to the Service.
pub(super) fn read_service(
    translation: &mut Translation<'_>,
    service: &Key,
    annotations: &Annotations,
    dialect: Dialect,
) -> Result<ServiceOptions, Problem> {
    let mut options = ServiceOptions::default();
    for (name, value) in annotations {
        let name_there = &format!("{name} on Service {service}");
        let result = match name.strip_prefix(TRAEFIK_PREFIX).filter(|_| dialect != Dialect::Nginx) {
            Some(key) => traefik::read_service(
                &Annotation { name: name_there, key, value: value.trim() },
                &mut options,
                translation,
            ),
            None if name.starts_with(NATIVE_PREFIX) => Err(Objection::Closes(Problem::new(
                format!("{name_there} is not read there"),
                "Move it to the Ingress",
            ))),
            None => Ok(()),
        };
        match result {
            Ok(()) => {}
            Err(Objection::Ignored(problem)) => translation.warn(problem, "That is ignored"),
            Err(Objection::Closes(problem)) => return Err(problem),
        }
    }
    Ok(options)
}
