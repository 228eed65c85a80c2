//! An Ingress's rules and default backend, as routes.

use std::sync::Arc;

use rsedge_table::{Action, HostMatch, PathMatch, Route};

use super::annotations::{self, Options};
use super::{Fragment, Translation, paths, place, priority};
use crate::diagnostic::Problem;
use crate::objects::{IngressBackend, IngressPath, IngressSpec, Kind};
use crate::{Key, Settings, Store};

/// `None` if the Ingress is of a class that is not ours.
pub(crate) fn ingress(key: &Key, spec: &IngressSpec, store: &Store, settings: &Settings) -> Option<Fragment> {
    let dialect = settings.dialect(spec.class.as_deref())?;
    let mut translation = Translation::new(store, settings, key.origin(Kind::Ingress.name(), spec.created));
    let options = annotations::read(&mut translation, &spec.annotations, dialect);
    let mut ingress = Ingress { translation, key, spec, options };
    ingress.translate();
    Some(ingress.translation.out)
}

pub(super) struct Ingress<'a> {
    pub(super) translation: Translation<'a>,
    pub(super) key: &'a Key,
    pub(super) spec: &'a IngressSpec,
    pub(super) options: Options,
}

impl<'a> Ingress<'a> {
    fn translate(&mut self) {
        let hosts = self.hosts();
        for (host, paths) in &hosts {
            if self.options.closes_hosts && *host != HostMatch::Any {
                self.push(host, PathMatch::any(), priority::CLOSED_HOST, Action::Refuse);
            }
            if paths.is_empty() && self.spec.default_backend.is_none() {
                let problem = Problem::new(
                    "a rule or the whole spec has no paths, and there is no defaultBackend",
                    "Add http.paths to the rule",
                );
                self.translation.warn(problem, format!("It does not serve {}", place(host, "/")));
            } else if self.options.passthrough {
                self.pass_through(host, paths);
            } else {
                self.terminate(host, paths);
            }
        }
        if !self.options.passthrough {
            let hosts: Vec<_> = hosts.into_iter().map(|(host, _)| host).collect();
            self.translation.certificates(self.key, self.spec, &hosts);
        }
    }

    /// Each host once, with the paths of all its rules. Without rules, any host.
    fn hosts(&mut self) -> Vec<(HostMatch, Vec<&'a IngressPath>)> {
        if self.spec.rules.is_empty() {
            return vec![(HostMatch::Any, Vec::new())];
        }
        let mut hosts: Vec<(HostMatch, Vec<&IngressPath>)> = Vec::new();
        for rule in &self.spec.rules {
            let text = rule.host.as_deref();
            let Ok(host) = text.map_or(Ok(HostMatch::Any), HostMatch::parse) else {
                let problem = Problem::new(
                    format!("{:?} is not a host name", text.unwrap_or_default()),
                    "Write a name such as app.example.com or *.example.com, without scheme, port or path",
                );
                self.translation.refuse(problem, "The rule is dropped");
                continue;
            };
            match hosts.iter_mut().find(|(known, _)| *known == host) {
                Some((_, paths)) => paths.extend(&rule.paths),
                None => hosts.push((host, rule.paths.iter().collect())),
            }
        }
        hosts
    }

    pub(super) fn terminate(&mut self, host: &HostMatch, paths: &[&IngressPath]) {
        for path in paths {
            self.rule(host, path);
        }
        if let Some(backend) = &self.spec.default_backend {
            let action = self.action(backend, &format!("Its default backend for {} answers 503", place(host, "/")));
            self.push(host, PathMatch::any(), priority::default_backend(host), action);
        }
    }

    pub(super) fn rule(&mut self, host: &HostMatch, path: &IngressPath) {
        let read = paths::read(path);
        // A path that is closed by its literal start keeps the rank of its whole text.
        let text = read.as_ref().map_or(path.path.as_deref().unwrap_or_default(), PathMatch::text);
        let priority = self.options.priority.unwrap_or_else(|| priority::rule(host, text));
        let (matcher, action) = match read {
            Ok(_) if self.options.has_patterns => (paths::literal_prefix(path), Action::Refuse),
            Ok(matcher) => {
                let action = self.action(&path.backend, &format!("{} answers 503", place(host, &matcher)));
                (matcher, action)
            }
            Err(problem) => {
                let closed = paths::literal_prefix(path);
                self.translation.refuse(problem, format!("{} answers 503", place(host, &closed)));
                (closed, Action::Refuse)
            }
        };
        self.push(host, matcher, priority, action);
    }

    /// The backend is checked even if an annotation has closed the route, to report all faults at once.
    fn action(&mut self, backend: &IngressBackend, effect: &str) -> Action {
        match self.translation.ingress_backend(self.key, backend, &self.options, effect) {
            Some(backend) if !self.options.refused => Action::Forward(backend.into()),
            _ => Action::Refuse,
        }
    }

    fn push(&mut self, host: &HostMatch, path: PathMatch, priority: i64, action: Action) {
        let mut route = self.route(host, path, priority, action);
        let name = place(host, &route.path);
        for id in &self.options.middlewares {
            let key = self.translation.resolve_id(crate::objects::traefik::CustomKind::Middleware, id);
            if let Err(problem) = key.and_then(|key| self.translation.middleware(&key, &name, &mut route.filters)) {
                self.translation.refuse(problem, format!("{name} answers 503"));
                route.action = Action::Refuse;
            }
        }
        self.translation.out.routes.push(Arc::new(route));
    }

    pub(super) fn route(&self, host: &HostMatch, path: PathMatch, priority: i64, action: Action) -> Route {
        let (origin, conditions) = (self.translation.origin.clone(), self.options.conditions());
        Route { origin, host: host.clone(), path, conditions, priority, filters: Vec::new(), action }
    }
}
