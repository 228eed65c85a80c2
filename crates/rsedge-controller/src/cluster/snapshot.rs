//! Reads a cluster once, and writes nothing to it.

use std::collections::HashSet;

use kube::Client;

use super::api::{self, Failure};
use super::watch::{self, Scope};
use super::{ConnectError, Instance, Options, discovery, routing_scopes, secrets};
use crate::acme::Home;
use crate::objects::traefik::Group;
use crate::objects::{Kind, Secret};
use crate::{Builder, Key, Settings, Store};

/// The older group too, to say that it is ignored.
const GROUPS: [Group; 2] = [Group::Current, Group::Legacy];

pub struct Reader {
    pub(super) client: Client,
    /// Those of Traefik's kinds that the cluster has.
    served: HashSet<Kind>,
}

impl Reader {
    pub async fn connect() -> Result<Self, ConnectError> {
        let client = api::connect().await?;
        let served =
            discovery::kinds(&client, &GROUPS).await.map_err(|failure| failed("list", "the API's groups", failure))?;
        Ok(Self { client, served })
    }

    /// Says where ACME's own Secrets are: in the pod's namespace, or else in the kubeconfig's.
    pub fn locate_acme(&self, settings: &mut Settings, options: &Options, pod: Option<&Instance>) {
        let namespace = pod.map_or(self.client.default_namespace(), |pod| &pod.namespace);
        settings.acme.iter_mut().for_each(|policy| policy.home = Some(Home(Key::new(namespace, &options.lease_name))));
    }

    /// The objects, and a builder that is up to date with them.
    pub async fn snapshot(&self, settings: Settings, options: &Options) -> Result<(Store, Builder), ConnectError> {
        let mut store = Store::default();
        for scope in self.scopes(&settings, options, &GROUPS) {
            let is_needed = match scope.kind {
                Kind::IngressClass => false,
                Kind::Custom(_, Group::Legacy) => settings.legacy_group,
                _ => true,
            };
            match watch::list(&self.client, &scope).await {
                Ok((_, changes)) => store.apply(changes),
                Err(failure) if failure.code() == Some(404) || (failure.code() == Some(403) && !is_needed) => {}
                Err(failure) => return Err(failed("list", &scope.to_string(), failure)),
            }
        }

        let mut builder = Builder::new(settings);
        builder.update(&mut store);
        if builder.needs_nodes() {
            let nodes = watch::list(&self.client, &Scope::all(Kind::Node)).await;
            store.apply(nodes.map_err(|failure| failed("list", "nodes", failure))?.1);
        }
        // A Secret that has been read can lead to the next that a route names.
        loop {
            let named = builder.named_secrets().into_iter();
            let unread: Vec<_> =
                named.filter_map(|key| Some((key.clone(), store.secrets.unread_version(key)?.to_owned()))).collect();
            for (key, version) in &unread {
                let Secret { uid, data, .. } = secrets::get(&self.client, key)
                    .await
                    .map_err(|failure| failed("get", &format!("secrets ({key})"), failure))?;
                store.apply([crate::Change::secret(key.clone(), Secret { uid, version: version.clone(), data })]);
            }
            builder.update(&mut store);
            if unread.is_empty() {
                return Ok((store, builder));
            }
        }
    }

    /// What `rsedge run` would watch in this cluster, in a fixed order.
    pub(super) fn scopes(&self, settings: &Settings, options: &Options, groups: &[Group]) -> Vec<Scope> {
        let all = routing_scopes(&options.selection, settings, groups, options.publish.service()).into_iter();
        let mut scopes: Vec<_> =
            all.filter(|scope| !matches!(scope.kind, Kind::Custom(..)) || self.served.contains(&scope.kind)).collect();
        scopes.sort_by_key(|scope| (scope.kind, scope.namespace.clone()));
        scopes
    }
}

fn failed(verb: &str, what: &str, failure: Failure) -> ConnectError {
    ConnectError::Read(failure.explain(verb, what, "No route was read"))
}
