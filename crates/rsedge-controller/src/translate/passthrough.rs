//! An Ingress whose hosts' TLS is passed through to their backends.

use std::sync::Arc;

use rsedge_table::{Action, Filter, HostMatch, PathMatch, Tunnel};

use super::ingress::Ingress;
use super::priority;
use crate::diagnostic::Problem;
use crate::objects::IngressPath;

impl Ingress<'_> {
    pub(super) fn pass_through(&mut self, host: &HostMatch, paths: &[&IngressPath]) {
        if *host == HostMatch::Any {
            let problem = Problem::new(
                "ssl-passthrough goes by the name in the TLS handshake, but a rule has no host",
                "Give every rule a host",
            );
            self.translation.refuse(problem, "That rule answers 503");
            let was_refused = std::mem::replace(&mut self.options.refused, true);
            self.terminate(host, paths);
            self.options.refused = was_refused;
            return;
        }

        // cert-manager can add its solver's path to an existing Ingress. That one is for plain HTTP.
        let (challenges, paths): (Vec<&IngressPath>, Vec<_>) = paths.iter().partition(|path| {
            path.path.as_deref().is_some_and(|path| path.starts_with("/.well-known/acme-challenge/"))
        });
        for challenge in challenges {
            self.rule(host, challenge);
        }

        let effect = format!("TLS connections for {host} are closed");
        let root = paths.iter().find(|path| matches!(path.path.as_deref(), None | Some("/")));
        let backend = root.map(|path| &path.backend).or(self.spec.default_backend.as_ref());
        let upstream = match backend {
            Some(backend) => {
                if paths.iter().any(|path| path.backend != *backend) {
                    let problem = Problem::new(
                        format!("ssl-passthrough cannot see paths, but those of {host} have different backends"),
                        "Keep the path / alone",
                    );
                    self.translation.warn(problem, "All TLS traffic goes to the backend of /");
                }
                self.translation
                    .ingress_backend(self.key, backend, &self.options, &effect)
                    .map(|backend| backend.upstream)
            }
            // A tunnel to the backend of one path would expose all its other paths too.
            None => {
                let problem = Problem::new(
                    format!("ssl-passthrough takes a whole host, but {host} has no path /"),
                    "Use the path /",
                );
                self.translation.refuse(problem, effect);
                None
            }
        };

        let upstream = upstream.filter(|_| !self.options.refused);
        let route = if upstream.is_some() {
            let mut redirect = self.route(host, PathMatch::any(), priority::rest_of_host(host), Action::NotFound);
            redirect.filters.push(Filter::RedirectToHttps { port: None });
            redirect
        } else {
            self.route(host, PathMatch::any(), priority::rest_of_host(host), Action::Refuse)
        };
        let (origin, entry_points) = (route.origin.clone(), self.options.entry_points.clone());
        self.translation.out.routes.push(Arc::new(route));
        self.translation.out.tunnels.push(Arc::new(Tunnel { origin, host: host.clone(), entry_points, upstream }));
    }
}
