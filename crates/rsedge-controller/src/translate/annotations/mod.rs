//! Reads the annotations of every dialect into one set of options.
//!
//! An annotation that is not understood closes the routes, unless it is known not to guard anything.

mod native;
mod nginx;
mod traefik;

use rsedge_table::{Condition, Protocol};

use super::Translation;
use crate::diagnostic::Problem;
use crate::objects::{Annotations, NATIVE_PREFIX, NGINX_PREFIX, TRAEFIK_PREFIX};
use crate::{Dialect, Key};

pub(super) struct Options {
    pub(super) dialect: Dialect,
    pub(super) passthrough: bool,
    pub(super) protocol: Option<Protocol>,
    pub(super) entry_points: Option<Vec<String>>,
    pub(super) tls_only: bool,
    pub(super) middlewares: Vec<String>,
    pub(super) priority: Option<i64>,
    /// An annotation has closed every route of the Ingress.
    pub(super) refused: bool,
    /// It has closed the routes of other Ingresses on the same hosts too.
    pub(super) closes_hosts: bool,
    /// It has also made the paths patterns, so their literal starts are what is closed.
    pub(super) has_patterns: bool,
}

impl Options {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            passthrough: false,
            protocol: None,
            entry_points: None,
            tls_only: false,
            middlewares: Vec::new(),
            priority: None,
            refused: false,
            closes_hosts: false,
            has_patterns: false,
        }
    }

    pub(super) fn conditions(&self) -> Vec<Condition> {
        let entry_points = self.entry_points.clone().map(Condition::EntryPoint);
        entry_points.into_iter().chain(self.tls_only.then_some(Condition::Tls(true))).collect()
    }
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
        self.value.to_ascii_lowercase().parse().map_err(|_| self.invalid("\"true\" or \"false\""))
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
    let mut options = Options::new(dialect);
    for (name, value) in annotations {
        let under = |prefix| name.strip_prefix(prefix).map(|key| Annotation { name, key, value: value.trim() });
        let result = if let Some(annotation) = under(NATIVE_PREFIX) {
            native::read(&annotation, &mut options)
        } else if let Some(annotation) = under(TRAEFIK_PREFIX).filter(|_| dialect != Dialect::Nginx) {
            traefik::read(&annotation, &mut options, &translation.settings.entry_points)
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

/// An error if an annotation on a Service closes the routes that lead to it.
pub(super) fn check_service(
    translation: &mut Translation<'_>,
    service: &Key,
    annotations: &Annotations,
    dialect: Dialect,
) -> Result<(), Problem> {
    for (name, _) in annotations {
        let problem = |cure| Problem::new(format!("rsedge does not support {name} on Service {service}"), cure);
        if name.starts_with(NATIVE_PREFIX) {
            return Err(problem("Move it to the Ingress"));
        }
        match name.strip_prefix(TRAEFIK_PREFIX).filter(|_| dialect != Dialect::Nginx) {
            Some("service.middlewares") => return Err(problem("Remove it, if the route is safe without it")),
            Some("service.serversscheme") => {
                translation.warn(problem("Set appProtocol on the port"), "That is ignored")
            }
            Some(_) => translation.warn(problem("Remove it"), "That is ignored"),
            None => {}
        }
    }
    Ok(())
}
