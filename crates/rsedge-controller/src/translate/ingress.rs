//! An Ingress's rules and default backend, as routes.

use rsedge_table::{Action, HostMatch, PathMatch, Route};

use super::annotations::{self, Options};
use super::traefik::rule::{Layer, Place};
use super::{Fragment, Translation, paths, place, priority};
use crate::diagnostic::Problem;
use crate::objects::{IngressBackend, IngressPath, IngressSpec, Kind};
use crate::{Dialect, Key, Settings, Store};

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
                self.add(self.route(host, PathMatch::any(), priority::CLOSED_HOST), &place(host, "/"), None);
            }
            if paths.is_empty() && self.spec.default_backend.is_none() {
                let problem = Problem::new("there are no paths and no defaultBackend", "Add a rule with http.paths");
                self.translation.warn(problem, format!("It does not serve {}", place(host, "/")));
            } else if self.options.passthrough {
                self.pass_through(host, paths);
            } else {
                self.terminate(host, paths);
            }
        }
        if self.options.acme {
            self.translation.wish_for_tls_entries(self.key, self.spec);
        }
        if !self.options.passthrough {
            let hosts: Vec<_> = hosts.into_iter().map(|(host, _)| host).collect();
            self.translation.certificates(self.key, self.spec, &hosts);
            if self.options.has_resolver {
                let domains: Vec<_> = self.options.domains.values().cloned().collect();
                self.translation.resolve_certificates(&domains, &hosts);
            }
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
        match &self.spec.default_backend {
            Some(_) if self.options.dialect == Dialect::Traefik && !self.spec.rules.is_empty() => {
                let problem = Problem::new(
                    "it has a defaultBackend beside rules, which Traefik does not use",
                    "Add the path /, or use the class rsedge",
                );
                self.translation.warn(problem, "The defaultBackend is ignored");
            }
            Some(backend) => {
                let route = self.route(host, PathMatch::any(), priority::default_backend(host));
                self.add(route, &format!("Its default backend for {}", place(host, "/")), Some(backend));
            }
            None => {}
        }
    }

    pub(super) fn rule(&mut self, host: &HostMatch, path: &IngressPath) {
        let read = paths::read(path);
        let text = path.path.as_deref().unwrap_or_default();
        let name = place(host, path.path.as_deref().unwrap_or("/"));
        // A path that is closed by its literal start keeps the rank of its whole text.
        let spec_priority = priority::rule(host, read.as_ref().map_or(text, PathMatch::text));
        let is_traefiks = self.options.dialect == Dialect::Traefik;
        let rule = paths::traefik_rule(host, path, &self.options);
        let priority = self.options.priority.unwrap_or(if is_traefiks { rule.len() as i64 } else { spec_priority });
        let mut route = self.route(host, paths::literal_prefix(text), priority);
        route.hides_any_host = priority == spec_priority && matches!(host, HostMatch::Wildcard(_));

        match read {
            _ if self.options.has_patterns => self.add(route, &name, None),
            _ if is_traefiks && rule.is_empty() => {
                let problem = Problem::new(
                    "a rule has neither host nor path, which Traefik does not serve",
                    "Give it the path /",
                );
                self.translation.refuse(problem, "The rule is dropped");
            }
            _ if paths::needs_traefiks_matcher(path, &self.options) => {
                let only_path = paths::traefik_rule(&HostMatch::Any, path, &self.options);
                match self.translation.rule_places(
                    &only_path,
                    Layer::Http,
                    Some(self.options.rule_syntax.as_deref().unwrap_or("v3")),
                ) {
                    (rule, true) => {
                        for Place { path: matcher, conditions, .. } in rule.places {
                            self.add(Route { path: matcher, conditions, ..route.clone() }, &name, Some(&path.backend));
                        }
                    }
                    // An unanchored pattern may match anywhere.
                    _ if self.options.path_matcher.as_deref() == Some("PathRegexp") => {
                        self.add(Route { path: PathMatch::any(), ..route }, &name, None)
                    }
                    _ => self.add(route, &name, None),
                }
            }
            Ok(matcher) if is_traefiks && path.path_type == "Prefix" => {
                let path_match = PathMatch::characters(text).unwrap_or(matcher);
                self.add(Route { path: path_match, ..route }, &name, Some(&path.backend));
            }
            Ok(matcher) => self.add(Route { path: matcher, ..route }, &name, Some(&path.backend)),
            Err(problem) => {
                self.translation.refuse(problem, format!("{} answers 503", place(host, &route.path)));
                self.add(route, &name, None);
            }
        }
    }

    /// A refused route, to be given its action by [`Ingress::add`].
    pub(super) fn route(&self, host: &HostMatch, path: PathMatch, priority: i64) -> Route {
        Route::new(self.translation.origin.clone(), host.clone(), path, priority, Action::Refuse)
    }

    /// The backend is checked even if an annotation has closed the route, to report all faults at once.
    pub(super) fn add(&mut self, mut route: Route, name: &str, backend: Option<&IngressBackend>) {
        self.translation.effect = format!("{name} answers 503");
        if let Some(backend) = backend {
            let destination = self.translation.ingress_destination(self.key, backend, &self.options);
            let served = self.translation.assemble(name, self.options.middlewares.clone(), destination);
            if !self.options.refused {
                (route.filters, route.action) = served;
            }
        }
        self.translation.add_route(route, name, &self.options.exposure);
    }
}
