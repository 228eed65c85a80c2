//! Examines rsedge's installation: what can keep a correct Ingress from working.

mod classes;
mod permissions;
mod pod;
mod services;

use std::fmt::Debug;

use kube::api::ListParams;
use kube::core::NamespaceResourceScope;
use kube::{Api, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::pod::Instance;
use super::api::{self, Failure};
use super::{Options, Reader};
use crate::report::Groups;
use crate::{Builder, Finding, Settings, Store, Survey};

/// What is examined.
pub struct Subject<'a> {
    pub settings: &'a Settings,
    pub options: &'a Options,
    pub entry_points: Vec<Listener>,
    /// Further TCP ports that a Service may lead to.
    pub other_ports: Vec<u16>,
    /// `None` stands for an rsedge that runs here, with our own credentials.
    pub instance: Option<&'a Instance>,
}

pub struct Listener {
    pub name: String,
    pub port: u16,
    pub udp: bool,
}

#[derive(Serialize)]
pub struct Examination {
    pub findings: Vec<Finding>,
    /// Each says what could not be examined, and why.
    pub unexamined: Vec<String>,
}

impl Reader {
    /// Without a `snapshot`, which a missing permission can prevent, it examines what it still can.
    pub async fn examine(&self, subject: Subject<'_>, snapshot: Option<(&Store, &Builder)>) -> Examination {
        let mut examiner =
            Examiner { reader: self, subject, snapshot, found: Groups::default(), unexamined: Vec::new() };
        examiner.services().await;
        examiner.permissions().await;
        examiner.classes().await;
        Examination { findings: examiner.found.findings(), unexamined: examiner.unexamined }
    }

    async fn list<K>(&self, namespace: Option<&str>, labels: &str) -> Result<Vec<K>, Failure>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + Debug,
    {
        let client = self.client.clone();
        let api = match namespace {
            Some(namespace) => Api::<K>::namespaced(client, namespace),
            None => Api::all(client),
        };
        Ok(api::call(api.list(&ListParams::default().labels(labels))).await?.items)
    }
}

/// With what the store alone tells of the installation.
pub fn survey(store: &Store, builder: &Builder, options: &Options) -> Survey {
    let mut found = Groups::default();
    if let Err(Some(diagnostic)) = options.publish.addresses(store) {
        found.diagnose(diagnostic);
    }
    let mut survey = Survey::new(store, builder);
    survey.installation = found.findings();
    let published = options.publish.service().and_then(|key| store.services.get(key));
    let ports = published.into_iter().flat_map(|(service, _)| &service.ports);
    survey.service_ports = ports.map(|port| (port.number, port.target.clone())).collect();
    survey
}

struct Examiner<'a> {
    reader: &'a Reader,
    subject: Subject<'a>,
    snapshot: Option<(&'a Store, &'a Builder)>,
    found: Groups,
    unexamined: Vec<String>,
}

impl Examiner<'_> {
    /// The one that rsedge runs in.
    fn namespace(&self) -> &str {
        self.subject.instance.map_or(self.reader.client.default_namespace(), |instance| &instance.namespace)
    }

    /// Says that `what` was not examined, if the `attempt` that it takes has failed.
    fn or_skip<T>(&mut self, result: Result<T, Failure>, what: &str, attempt: &str) -> Option<T> {
        result.map_err(|failure| self.unexamined.push(format!("{what}: {}", obstacle(&failure, attempt)))).ok()
    }
}

pub(super) fn obstacle(failure: &Failure, attempt: &str) -> String {
    match failure {
        Failure::Status(403, _) => format!("these credentials may not {attempt}"),
        Failure::Status(_, cause) | Failure::Other(cause) => format!("could not {attempt} ({cause})"),
    }
}
