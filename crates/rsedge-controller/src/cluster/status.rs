//! Writes the published address into the status of our Ingresses.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::api::networking::v1::Ingress;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout_at};

use super::address::{Addresses, Publish};
use super::api::{self, Failure, Trouble};
use super::events::Noticeboard;
use super::lease::Election;
use super::ledger::{Ledger, Plan, Write};
use super::rivals;
use crate::{Key, Settings, Store};

const PARALLEL_WRITES: usize = 4;
/// After this many writes the plan is made anew, so that a long one does not act on old news.
const WRITES_PER_PLAN: usize = 256;
/// A missing permission fails every write, however many Ingresses there are.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);

pub(super) struct StatusWriter {
    client: Client,
    settings: Settings,
    publish: Publish,
    election: Rc<Election>,
    board: Noticeboard,
    ledger: Ledger,
    addresses: Option<Rc<Addresses>>,
    rivals: BTreeMap<String, Key>,
    address_trouble: Trouble,
    write_trouble: Trouble,
}

impl StatusWriter {
    pub(super) fn new(
        client: Client,
        settings: Settings,
        publish: Publish,
        election: Rc<Election>,
        board: Noticeboard,
    ) -> Self {
        Self {
            client,
            settings,
            publish,
            election,
            board,
            ledger: Ledger::default(),
            addresses: None,
            rivals: BTreeMap::new(),
            address_trouble: Trouble::default(),
            write_trouble: Trouble::default(),
        }
    }

    pub(super) async fn run(mut self, store: &RefCell<Store>, changed: &Notify) -> Infallible {
        loop {
            let Plan { writes, next_due } = self.plan(&store.borrow());
            if self.election.leads() && !writes.is_empty() {
                self.write_all(writes).await;
            } else if let Some(due) = next_due {
                let _ = timeout_at(due, changed.notified()).await;
            } else {
                changed.notified().await;
            }
        }
    }

    fn plan(&mut self, store: &Store) -> Plan {
        self.find_addresses(store);
        self.find_rivals(store);
        self.ledger.plan(store, &self.settings, self.addresses.as_ref(), &self.rivals)
    }

    fn find_addresses(&mut self, store: &Store) {
        match self.publish.addresses(store) {
            Ok(addresses) if self.addresses.as_deref() == Some(&addresses) => {}
            Ok(addresses) => {
                let list: Vec<_> = addresses.iter().map(ToString::to_string).collect();
                tracing::info!("The address to publish is {}.", list.join(", "));
                self.address_trouble.clear();
                self.addresses = Some(Rc::new(addresses));
            }
            Err(diagnostic) => {
                self.addresses = None;
                if let Some(diagnostic) = diagnostic {
                    self.address_trouble.raise(diagnostic.to_string());
                }
            }
        }
    }

    fn find_rivals(&mut self, store: &Store) {
        let rivals = rivals::alive(store, &self.settings, self.publish.service());
        for (class, service) in rivals.iter().filter(|(class, _)| !self.rivals.contains_key(*class)) {
            tracing::info!(
                "The controller of class {class} is alive behind Service {service}. rsedge serves its Ingresses too, but leaves their status to it."
            );
        }
        for class in self.rivals.keys().filter(|class| !rivals.contains_key(*class)) {
            tracing::info!(
                "The controller of class {class} is gone. rsedge writes the status of its Ingresses from now on."
            );
        }
        self.rivals = rivals;
    }

    async fn write_all(&mut self, writes: Vec<Write>) {
        let mut writes = writes.into_iter().take(WRITES_PER_PLAN).peekable();
        while writes.peek().is_some() && self.election.leads() {
            let group =
                writes.by_ref().take(PARALLEL_WRITES).map(async |write| (patch(&self.client, &write).await, write));
            let mut has_failed = false;
            for (result, write) in join_all(group).await {
                has_failed |= !self.note(write, result);
            }
            if has_failed {
                return sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }

    /// Returns whether all is well.
    fn note(&mut self, write: Write, result: Result<(), Failure>) -> bool {
        match result {
            Ok(()) => {
                if self.write_trouble.clear() {
                    tracing::info!("Writing Ingress status again.");
                }
                let key = write.key.clone();
                if self.ledger.note_written(write) {
                    tracing::warn!(
                        "Ingress {key}: another writer keeps changing its status. rsedge backs off, so the address may be wrong. \
                         Stop the other controller, or give the Ingress a class that only one of them serves."
                    );
                }
            }
            Err(failure) if matches!(failure.code(), Some(404 | 409)) => self.ledger.note_outdated(write),
            Err(failure) => {
                self.ledger.note_failed(&write);
                let effect = "Routes work, but Argo CD, Rancher and external-dns see no address";
                self.write_trouble.raise_failure(&self.board, &failure, "patch", "ingresses/status", effect);
                return false;
            }
        }
        true
    }
}

/// The version makes the write fail if the Ingress has changed since, perhaps to another class.
async fn patch(client: &Client, write: &Write) -> Result<(), Failure> {
    let api = Api::<Ingress>::namespaced(client.clone(), &write.key.namespace);
    let parameters = PatchParams { field_manager: Some("rsedge".into()), ..PatchParams::default() };
    let body =
        json!({"metadata": {"resourceVersion": write.version}, "status": {"loadBalancer": {"ingress": write.status}}});
    api::call(api.patch_status(&write.key.name, &parameters, &Patch::Merge(body))).await.map(drop)
}
