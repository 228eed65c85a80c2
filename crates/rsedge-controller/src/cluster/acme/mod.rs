//! Obtains and renews certificates by ACME. All state is in Secrets, so any replica can take over.
//!
//! On the Lease holder, the `supervisor` runs one `keeper` for each certificate on the `agenda`. A keeper decides when
//! to `order`, by `renewal` and the `backoff`. Every replica answers `challenges`.

mod account;
mod agenda;
mod backoff;
mod challenges;
#[cfg(feature = "acme-dns")]
mod dns;
mod keeper;
mod order;
mod renewal;
mod solver;
mod supervisor;
mod transport;
mod turns;
mod vault;

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use kube::Client;
use rustls::pki_types::CertificateDer;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::task::spawn_local;

use self::agenda::Agenda;
pub use self::challenges::Challenges;
#[cfg(feature = "acme-dns")]
pub use self::dns::provider_names;
use self::supervisor::Supervisor;
use self::transport::Connector;
use self::turns::Turns;
use self::vault::Vault;
pub(crate) use self::vault::certificate_secret;
use super::Links;
use crate::acme::Home;
use crate::{Builder, Diagnostic, Store, Vitals};

/// How many keepers may ask the API server and the CA about their certificate at once.
const PARALLEL_INSPECTIONS: usize = 4;

#[derive(Clone, Debug)]
pub struct Options {
    pub email: String,
    pub directory: String,
    /// Trusted for the directory, beside the system's.
    pub roots: Vec<CertificateDer<'static>>,
    /// The Secret with the key for external account binding.
    pub binding_secret: Option<String>,
    /// For certificates without a wildcard.
    pub challenge: Challenge,
    pub dns: Option<DnsOptions>,
    /// The first pause after a failure.
    pub retry: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Challenge {
    Http,
    TlsAlpn,
    Dns,
}

#[derive(Clone, Debug)]
pub struct DnsOptions {
    pub provider: String,
    /// The Secret with its credentials.
    pub secret: String,
    /// Empty for the system's.
    pub resolvers: Vec<SocketAddr>,
    /// How long to wait for a record to reach all of the zone's servers.
    pub patience: Duration,
}

/// The DNS providers that this build has.
#[cfg(not(feature = "acme-dns"))]
pub fn provider_names() -> Vec<&'static str> {
    Vec::new()
}

/// The controller's end of ACME: wishes go in, and problems come out.
pub(super) struct Link {
    home: Home,
    agenda: watch::Sender<Agenda>,
    problems: watch::Receiver<Vec<Diagnostic>>,
}

impl Link {
    pub(super) fn start(client: Client, home: Home, options: Options, links: &Links) -> Self {
        let Links { vitals, challenges, stopping, .. } = links.clone();
        let context = Rc::new(Context {
            options,
            vault: Vault::new(client, home.clone()),
            connector: Connector::default(),
            turns: Turns::default(),
            inspections: Semaphore::new(PARALLEL_INSPECTIONS),
            registration: Mutex::default(),
            vitals,
        });
        let (agenda, (report, problems)) = (watch::Sender::default(), watch::channel(Vec::new()));
        let supervisor = Supervisor::new(context.clone(), report).run(agenda.subscribe());
        spawn_local(stopping.run_until_cancelled_owned(supervisor));
        // A replica that is shutting down may still be asked.
        spawn_local(async move { challenges.follow(&context.vault).await });
        Self { home, agenda, problems }
    }

    pub(super) fn update(&self, builder: &Builder, store: &Store) {
        let agenda = Agenda::new(builder.wishes(), store, &self.home);
        if *self.agenda.borrow() != agenda {
            self.agenda.send_replace(agenda);
        }
    }

    /// Waits until the problems change, and puts them into the store.
    pub(super) async fn receive(link: Option<&mut Self>, store: &RefCell<Store>) {
        if let Some(link) = link
            && link.problems.changed().await.is_ok()
        {
            return store.borrow_mut().acme_problems.clone_from(&link.problems.borrow());
        }
        std::future::pending().await
    }
}

/// What all keepers share.
struct Context {
    options: Options,
    vault: Vault,
    connector: Connector,
    turns: Turns,
    inspections: Semaphore,
    /// Held while the account is looked up, so that orders that start together register once.
    registration: Mutex<()>,
    vitals: Vitals,
}
