//! From a custom resource's references to Services, to backends.

use rsedge_table::Backends;

use super::references::in_namespace;
use crate::diagnostic::Problem;
use crate::objects::traefik::{IntOrText, ServiceReference};
use crate::translate::Translation;
use crate::translate::annotations::Options;
use crate::{Dialect, Key, PortRef};

impl Translation<'_> {
    /// For a Middleware, `from`, that sends requests of its own to a Service.
    pub(in crate::translate) fn referenced_backends(
        &mut self,
        service: &ServiceReference,
        from: &Key,
    ) -> Result<Backends, Problem> {
        let key = in_namespace(service.namespace.as_deref(), &service.name, from);
        self.check_namespace("Service", &key, from)?;
        let port = match &service.port {
            Some(IntOrText::Int(number)) => PortRef::Number(*number as i32),
            Some(IntOrText::Text(name)) => PortRef::Name(name.clone()),
            None => PortRef::First,
        };
        let backend = self.service_backend(&key, &port, &Options::new(Dialect::Traefik), "The route answers 503");
        backend.map(Into::into).ok_or_else(|| Problem::absent(format!("Service {key}")))
    }
}
