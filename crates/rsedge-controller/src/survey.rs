//! A table with all that it takes to explain it, and how to get that from a running controller.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use rsedge_table::{Certificate, HostMatch, Table};
use tokio::sync::{Notify, oneshot};

use crate::objects::Kind;
use crate::objects::traefik::{CustomKind, Spec};
use crate::store::SecretState;
use crate::{Builder, Finding, Key, Object, Report, Store};

pub struct Survey {
    pub table: Table,
    pub report: Report,
    /// What is wrong with rsedge's own Service.
    pub installation: Vec<Finding>,
    /// The ports of the published Service, each with the number or name of the port that it targets.
    pub service_ports: Vec<(i32, String)>,
    /// The hosts that objects of other classes name.
    foreign: Vec<(HostMatch, Object)>,
    /// By the address of the certificate, which is kept so that no other gets that address.
    secrets: HashMap<usize, (Arc<Certificate>, Key)>,
}

impl Survey {
    pub fn new(store: &Store, builder: &Builder) -> Self {
        let secret = |key: &Key| {
            let SecretState::Loaded(content) = store.secrets.get(key) else { return None };
            let certificate = content.certificate.clone()?;
            Some((Arc::as_ptr(&certificate).addr(), (certificate, key.clone())))
        };
        Self {
            table: builder.table().clone(),
            service_ports: Vec::new(),
            report: Report::new(store, builder, false),
            installation: Vec::new(),
            foreign: foreign_hosts(store, builder),
            secrets: builder.named_secrets().into_iter().filter_map(secret).collect(),
        }
    }

    /// The objects that name this host, and are of a class that is not served.
    pub fn foreign_objects<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a Object> {
        self.foreign.iter().filter(|(named, _)| named.matches(host)).map(|(_, object)| object)
    }

    pub fn secret_of(&self, certificate: &Arc<Certificate>) -> Option<&Key> {
        self.secrets.get(&Arc::as_ptr(certificate).addr()).map(|(_, key)| key)
    }
}

/// Where other threads ask the controller for a [`Survey`]. None is made, or kept, until one does.
#[derive(Clone, Default)]
pub struct Surveys(Arc<Queue>);

#[derive(Default)]
struct Queue {
    waiting: Mutex<Vec<oneshot::Sender<Arc<Survey>>>>,
    bell: Notify,
}

impl Surveys {
    /// `None` if the controller crashed over it.
    pub async fn ask(&self) -> Option<Arc<Survey>> {
        let (sender, receiver) = oneshot::channel();
        self.0.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(sender);
        self.0.bell.notify_one();
        receiver.await.ok()
    }

    pub(crate) async fn asked(&self) {
        self.0.bell.notified().await;
    }

    /// One survey serves all that wait.
    pub(crate) fn answer(&self, survey: impl FnOnce() -> Survey) {
        let waiting = std::mem::take(&mut *self.0.waiting.lock().unwrap_or_else(PoisonError::into_inner));
        if !waiting.is_empty() {
            let survey = Arc::new(survey());
            waiting.into_iter().for_each(|asker| drop(asker.send(survey.clone())));
        }
    }
}

fn foreign_hosts(store: &Store, builder: &Builder) -> Vec<(HostMatch, Object)> {
    let settings = builder.settings();
    let is_foreign = |class: &Option<String>| settings.dialect(class.as_deref()).is_none();
    let mut hosts = Vec::new();
    let mut note =
        |kind, key, text: &str| hosts.extend(HostMatch::parse(text).map(|host| (host, Object::new(kind, key))));

    for (key, ingress) in store.ingresses.iter().filter(|(_, ingress)| is_foreign(&ingress.spec.class)) {
        let named = ingress.spec.rules.iter().filter_map(|rule| rule.host.as_deref());
        named.for_each(|host| note(Kind::Ingress.name(), key, host));
    }
    let kind = CustomKind::IngressRoute;
    for key in store.customs.keys(kind, settings) {
        let custom = store.customs.get(kind, key, settings).filter(|custom| is_foreign(&custom.class));
        let Some(Spec::IngressRoute(spec)) = custom.and_then(|custom| custom.spec.as_ref()) else { continue };
        // The rule is another controller's to judge, so any argument that reads as a host will do.
        let arguments = spec.routes.iter().flat_map(|route| route.r#match.split(['`', '"']).skip(1).step_by(2));
        arguments.for_each(|argument| note(kind.names().0, key, argument));
    }
    hosts
}
