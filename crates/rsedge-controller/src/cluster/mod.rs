//! A Kubernetes API server as a source of objects, and as the place where status is written.

pub mod acme;
mod address;
mod api;
mod contact;
mod discovery;
mod events;
mod installation;
mod inventory;
mod lease;
mod ledger;
mod rivals;
mod secrets;
mod snapshot;
mod status;
mod watch;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use kube::Client;
use rsedge_table::LiveTable;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::address::Publish;
pub use self::contact::Contact;
use self::events::{EventWriter, Noticeboard};
pub use self::installation::{Examination, Instance, Listener, Subject, survey};
use self::lease::Election;
use self::secrets::SecretReader;
pub use self::snapshot::Reader;
use self::status::StatusWriter;
use self::watch::{Batch, Scope};
use crate::acme::Home;
use crate::objects::Kind;
use crate::objects::traefik::{CustomKind, Group};
use crate::reconciler::{REVIEW_INTERVAL, Reconciler};
use crate::store::SecretState;
use crate::{Key, Settings, Store, Surveys, Vitals};

/// Bounds what is held while a build runs. The watches wait when it is full.
const QUEUED_BATCHES: usize = 1024;

/// Which of the cluster's objects are looked at.
#[derive(Clone, Debug)]
pub struct Selection {
    /// Empty for all.
    pub namespaces: Vec<String>,
    /// Selects Ingresses and IngressRoutes. What they refer to needs no label.
    pub label_selector: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub selection: Selection,
    pub publish: Publish,
    pub lease_name: String,
    pub host_name: String,
    /// `None` if ACME is off.
    pub acme: Option<acme::Options>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("found no cluster: set KUBECONFIG, or serve files with --manifests PATH")]
    Config(#[from] Box<kube::config::InferConfigError>),
    #[error("cannot use the cluster's configuration")]
    Client(#[from] Box<kube::Error>),
    #[error("{0}")]
    Read(String),
}

/// What the rest of the process shares with the controller.
#[derive(Clone, Default)]
pub struct Links {
    pub table: LiveTable,
    pub contact: Contact,
    pub vitals: Vitals,
    pub surveys: Surveys,
    pub challenges: acme::Challenges,
    /// Cancelled to have the Lease given up. The table goes on following the cluster, for the requests
    /// that are still to come.
    pub stopping: CancellationToken,
    /// Cancelled once that is done.
    pub resigned: CancellationToken,
}

/// Keeps the table in step with the cluster, for as long as it is polled. It needs a local runtime.
pub async fn run(mut settings: Settings, options: Options, links: Links) -> ConnectError {
    let client = match api::connect().await {
        Ok(client) => client,
        Err(error) => return error,
    };
    let home = Home(Key::new(client.default_namespace(), &options.lease_name));
    settings.acme.iter_mut().for_each(|policy| policy.home = Some(home.clone()));
    let acme = options.acme.clone().map(|options| acme::Link::start(client.clone(), home, options, &links));
    let (sender, batches) = mpsc::channel(QUEUED_BATCHES);
    let board = Noticeboard::default();
    let mut controller = Controller {
        secrets: SecretReader::new(client.clone(), board.clone()),
        board,
        reconciler: Reconciler::new(settings, links.table, links.vitals.clone()),
        contact: links.contact,
        store: Rc::default(),
        changed: Rc::default(),
        tasks: JoinSet::new(),
        unlisted: HashSet::new(),
        watches_nodes: false,
        served: tokio::sync::watch::Sender::new(None),
        acme,
        client,
        options,
        sender,
    };
    controller.start(links.vitals, links.stopping, links.resigned);
    match controller.follow(batches, links.surveys).await {}
}

struct Controller {
    client: Client,
    options: Options,
    store: Rc<RefCell<Store>>,
    reconciler: Reconciler,
    secrets: SecretReader,
    contact: Contact,
    board: Noticeboard,
    /// Wakes the status writer.
    changed: Rc<Notify>,
    sender: mpsc::Sender<Batch>,
    tasks: JoinSet<()>,
    /// The watches that the first table waits for.
    unlisted: HashSet<Scope>,
    watches_nodes: bool,
    served: tokio::sync::watch::Sender<Option<HashSet<Kind>>>,
    acme: Option<acme::Link>,
}

impl Controller {
    fn start(&mut self, vitals: Vitals, resign: CancellationToken, resigned: CancellationToken) {
        let settings = self.reconciler.builder.settings().clone();
        let groups = if settings.legacy_group { vec![Group::Current, Group::Legacy] } else { vec![Group::Current] };
        self.unlisted = routing_scopes(&self.options.selection, &settings, &groups, self.options.publish.service());
        self.tasks.spawn_local(discovery::follow(self.client.clone(), groups, self.served.clone()));
        for scope in self.unlisted.clone() {
            self.watch(scope);
        }
        if let Publish::Pods { selector } = &self.options.publish {
            let namespace = Some(self.client.default_namespace().to_owned());
            self.watch(Scope { namespace, labels: Some(selector.clone()), ..Scope::all(Kind::Pod) });
        }

        let election = Rc::new(Election::new(self.client.clone(), &self.options, vitals, self.changed.clone()));
        let events = EventWriter::new(self.client.clone(), settings.clone(), self.options.clone(), election.clone());
        self.tasks.spawn_local(events.run(self.store.clone(), self.board.clone()));
        let board = self.board.clone();
        let writer = StatusWriter::new(
            self.client.clone(),
            settings,
            self.options.publish.clone(),
            election.clone(),
            board.clone(),
        );
        let (store, changed) = (self.store.clone(), self.changed.clone());
        let live = self.reconciler.live().clone();
        self.tasks.spawn_local(async move {
            // A replica that cannot see the cluster whole must not hold the Lease that another could use.
            let is_ready = async {
                while live.load().is_none() {
                    changed.notified().await;
                }
            };
            if resign.run_until_cancelled(is_ready).await.is_some() {
                tokio::select! {
                    () = election.campaign(&resign, &board) => {}
                    never = writer.run(&store, &changed) => match never {},
                }
            }
            resigned.cancel();
        });
    }

    async fn follow(mut self, mut batches: mpsc::Receiver<Batch>, surveys: Surveys) -> std::convert::Infallible {
        let (mut arrived, mut review) = (Vec::new(), tokio::time::interval(REVIEW_INTERVAL));
        loop {
            tokio::select! {
                // Takes all that has queued up, so that a burst of changes is built once.
                _ = batches.recv_many(&mut arrived, QUEUED_BATCHES) => {
                    for scope in arrived.iter().filter_map(|batch| batch.completes.as_ref()) {
                        self.unlisted.remove(scope);
                    }
                    self.store.borrow_mut().apply(arrived.drain(..).flat_map(|batch| batch.changes));
                }
                () = self.secrets.receive(&self.store) => {}
                () = surveys.asked() => {
                    surveys.answer(|| survey(&self.store.borrow(), &self.reconciler.builder, &self.options));
                    continue;
                }
                _ = review.tick() => {}
                () = acme::Link::receive(self.acme.as_mut(), &self.store) => {}
                // Going on without a watch would serve an old table for ever.
                Some(Err(failure)) = self.tasks.join_next() => std::panic::resume_unwind(failure.into_panic()),
            }
            if self.unlisted.is_empty() {
                self.reconcile();
            }
        }
    }

    fn reconcile(&mut self) {
        let store = self.store.clone();
        let store = &mut *store.borrow_mut();
        self.reconciler.build(store);

        let named = self.reconciler.builder.named_secrets();
        store.secrets.keep_only(&named);
        self.secrets.request(&named, store);
        let is_pending = |key: &&Key| matches!(store.secrets.get(key), SecretState::Pending);
        if self.reconciler.live().load().is_some() || !named.iter().any(is_pending) {
            self.reconciler.publish(store);
            self.board
                .post_diagnostics(self.reconciler.reported().clone(), self.reconciler.builder.expiring().collect());
            self.changed.notify_one();
            self.acme.iter().for_each(|acme| acme.update(&self.reconciler.builder, store));
        }

        // Only then, so that the usual set-up needs no permission for nodes and holds none.
        if !self.watches_nodes && (self.options.publish.needs_nodes(store) || self.reconciler.builder.needs_nodes()) {
            self.watches_nodes = true;
            self.watch(Scope::all(Kind::Node));
        }
    }

    fn watch(&mut self, scope: Scope) {
        self.tasks.spawn_local(watch::follow(
            self.client.clone(),
            scope,
            self.sender.clone(),
            self.contact.clone(),
            self.board.clone(),
            self.served.subscribe(),
        ));
    }
}

fn routing_scopes(
    options: &Selection,
    settings: &Settings,
    groups: &[Group],
    published: Option<&Key>,
) -> HashSet<Scope> {
    let namespaces: Vec<_> = match &options.namespaces[..] {
        [] => vec![None],
        some => some.iter().cloned().map(Some).collect(),
    };
    let mut scopes = HashSet::from([Scope::all(Kind::IngressClass)]);
    for namespace in namespaces {
        let scope = |kind| Scope { namespace: namespace.clone(), ..Scope::all(kind) };
        scopes.extend([Kind::Service, Kind::EndpointSlice, Kind::Secret].map(scope));
        scopes.insert(Scope { labels: options.label_selector.clone(), ..scope(Kind::Ingress) });
        for (kind, group) in CustomKind::ALL.iter().flat_map(|kind| groups.iter().map(|group| (*kind, *group))) {
            let labels = options.label_selector.clone().filter(|_| kind.has_routes());
            scopes.insert(Scope { labels, ..scope(Kind::Custom(kind, group)) });
        }
    }

    scopes
        .extend(settings.tcp_services.iter().chain(&settings.udp_services).map(|map| Scope::one(Kind::ConfigMap, map)));

    // What a flag names is watched on its own if it lies outside those namespaces.
    let is_outside =
        |key: &&Key| !options.namespaces.is_empty() && !options.namespaces.iter().any(|name| **name == *key.namespace);
    let home = settings.acme.iter().filter_map(|policy| Some(&policy.home.as_ref()?.0)).find(is_outside);
    scopes.extend(home.map(|home| Scope { namespace: Some(home.namespace.to_string()), ..Scope::all(Kind::Secret) }));
    let is_unwatched = |secret: &&Key| home.is_none_or(|home| home.namespace != secret.namespace);
    let services = settings.default_backend.iter().map(|backend| &backend.service).chain(published);
    for service in services.filter(is_outside) {
        scopes.extend([Scope::one(Kind::Service, service), Scope::slices_of(service)]);
    }
    scopes.extend(
        settings
            .default_certificate
            .iter()
            .filter(is_outside)
            .filter(is_unwatched)
            .map(|secret| Scope::one(Kind::Secret, secret)),
    );
    scopes
}
