//! From a reference to a Service, to an upstream and the protocol that it speaks.

use std::sync::Arc;

use rsedge_table::{Backend, Endpoints, Protocol, Upstream};

use super::Translation;
use super::annotations::{self, Options};
use crate::diagnostic::Problem;
use crate::objects::{IngressBackend, Service, ServicePort, ServiceType};
use crate::store::{Port, Shortage};
use crate::{Key, PortRef};

impl Translation<'_> {
    /// `None` after a diagnostic with this `effect`.
    pub(super) fn ingress_backend(
        &mut self,
        ingress: &Key,
        backend: &IngressBackend,
        options: &Options,
        effect: &str,
    ) -> Option<Backend> {
        let problem = match backend {
            IngressBackend::Service { name, port: Some(port) } => {
                return self.service_backend(&ingress.sibling(name), port, options, effect);
            }
            IngressBackend::Service { name, port: None } => {
                Problem::new(format!("the backend {name} has no port"), "Set service.port.number or service.port.name")
            }
            IngressBackend::Resource { kind } => Problem::new(
                format!("the backend is a resource of kind {kind}, which rsedge cannot serve"),
                "Use a Service",
            ),
            IngressBackend::Missing => {
                Problem::new("a backend names no Service", "Set backend.service.name and backend.service.port")
            }
        };
        self.refuse(problem, effect);
        None
    }

    /// `None` after a diagnostic with this `effect`.
    pub(super) fn service_backend(
        &mut self,
        key: &Key,
        port: &PortRef,
        options: &Options,
        effect: &str,
    ) -> Option<Backend> {
        self.out.services.push(key.clone());
        self.resolve(key, port, options, effect).map_err(|problem| self.refuse(problem, effect)).ok()
    }

    fn resolve(&mut self, key: &Key, wanted: &PortRef, options: &Options, effect: &str) -> Result<Backend, Problem> {
        let (service, ports) = self.store.services.get(key).ok_or_else(|| {
            Problem::new(format!("Service {key} does not exist"), "Create it in that namespace, or correct the name")
        })?;
        annotations::check_service(self, key, &service.annotations, options.dialect)?;
        let found = service.ports.iter().zip(ports).find(|(declared, _)| match wanted {
            PortRef::Number(number) => declared.number == *number,
            PortRef::Name(name) => declared.name == *name,
            PortRef::First => true,
        });

        let upstream = match (&service.service_type, found, wanted) {
            (ServiceType::ExternalName(host), Some((ServicePort { number, .. }, _)), _)
            | (ServiceType::ExternalName(host), None, PortRef::Number(number)) => self.external(key, host, *number)?,
            (_, Some((declared, Port { upstream, shortage })), _) => {
                if let Some(shortage) = shortage {
                    self.warn(explain_shortage(key, declared, *shortage), effect);
                }
                upstream.clone()
            }
            (_, None, _) => return Err(no_such_port(key, service, wanted)),
        };
        let declared = found.and_then(|(declared, _)| declared.app_protocol.as_deref());
        Ok(Backend { upstream, protocol: options.protocol.or(declared.map(app_protocol)).unwrap_or(Protocol::Http1) })
    }

    fn external(&self, key: &Key, host: &str, port: i32) -> Result<Arc<Upstream>, Problem> {
        if !self.settings.allow_external_name {
            return Err(Problem::new(
                format!(
                    "Service {key} is of type ExternalName, which is off because it can point at anything that rsedge can reach"
                ),
                "Start rsedge with --allow-external-name-services",
            ));
        }
        let port = u16::try_from(port)
            .map_err(|_| Problem::new(format!("{port} is not a port"), "Use one from 1 to 65535"))?;
        let upstream = Upstream::new(format!("Service {key} port {port}"));
        upstream.set_endpoints(Endpoints::External { host: host.into(), port });
        Ok(Arc::new(upstream))
    }
}

/// Kubernetes' own names, and those that charts write for Istio and the cloud load balancers.
fn app_protocol(name: &str) -> Protocol {
    match name.to_ascii_lowercase().as_str() {
        "kubernetes.io/h2c" | "h2c" | "grpc" | "http2" => Protocol::H2c,
        "kubernetes.io/wss" | "https" | "wss" | "grpcs" | "tls" => Protocol::Https,
        _ => Protocol::Http1,
    }
}

fn no_such_port(key: &Key, service: &Service, wanted: &PortRef) -> Problem {
    let describe = |port: &ServicePort| {
        let name = if port.name.is_empty() { String::new() } else { format!("{}=", port.name) };
        let target = if port.target == port.number.to_string() {
            String::new()
        } else {
            format!(", which targets {}", port.target)
        };
        format!("{name}{}{target}", port.number)
    };
    if service.ports.is_empty() {
        return Problem::new(format!("Service {key} has no TCP port"), "Add the port to the Service");
    }

    let ports = service.ports.iter().map(describe).collect::<Vec<_>>().join("; ");
    // The usual mistake is to name the pod's port instead of the Service's.
    let meant = service.ports.iter().find(|port| match wanted {
        PortRef::Number(number) => port.target == number.to_string(),
        PortRef::Name(name) => port.target == *name,
        PortRef::First => false,
    });
    let cure = match (meant, &*service.ports) {
        (Some(port), _) | (None, [port]) => format!("Use port {}", port.number),
        _ => "Use one of those ports".into(),
    };
    Problem::new(format!("Service {key} has no {wanted} (it has {ports})"), cure)
}

fn explain_shortage(key: &Key, port: &ServicePort, shortage: Shortage) -> Problem {
    match shortage {
        Shortage::NoEndpoints => {
            Problem::new(format!("Service {key} has no endpoints"), "Check that its selector matches running pods")
        }
        Shortage::NoneReady => Problem::new(
            format!("no endpoint of Service {key} is ready"),
            "Check why its pods fail their readiness probe",
        ),
        Shortage::PortNotInSlices => Problem::new(
            format!("no EndpointSlice of Service {key} has a TCP port named {:?}", port.name),
            format!(
                "Check that its pods have the port {}, and that hand-written slices name their ports as the Service does",
                port.target
            ),
        ),
        Shortage::NotIpAddresses => Problem::new(
            format!("the endpoints of Service {key} are not IP addresses"),
            "List IPv4 or IPv6 addresses, or use a Service of type ExternalName",
        ),
    }
}
