//! The certificates that objects ask for, by Secret.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use rsedge_table::{HostMatch, Origin};

use super::backoff;
use crate::acme::{Home, Wish};
use crate::store::SecretState;
use crate::{Key, Store};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Agenda {
    pub(super) entries: BTreeMap<Key, Entry>,
    /// Deleting the Secret with the back-off is how an operator asks for another attempt at once.
    pub(super) has_backoff: bool,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Entry {
    /// Those of all the objects that name the Secret, sorted.
    pub(super) names: Vec<HostMatch>,
    /// The oldest first.
    pub(super) origins: Vec<Arc<Origin>>,
    /// The Secret's, as the watch last saw it.
    pub(super) version: Option<String>,
    /// Of the certificate that is being served from it.
    pub(super) expiry: Option<SystemTime>,
}

impl Agenda {
    pub(super) fn new<'a>(wishes: impl Iterator<Item = &'a Wish>, store: &Store, home: &Home) -> Self {
        let mut entries = BTreeMap::<_, Entry>::new();
        for wish in wishes {
            let entry = entries.entry(wish.secret.clone()).or_default();
            entry.names.extend_from_slice(&wish.names);
            entry.origins.push(wish.origin.clone());
        }
        for (secret, entry) in &mut entries {
            entry.names.sort();
            entry.names.dedup();
            entry.origins.sort();
            entry.origins.dedup();
            entry.version = store.secrets.version(secret).map(str::to_owned);
            if let SecretState::Loaded(content) = store.secrets.get(secret) {
                entry.expiry = content.certificate.as_ref().map(|certificate| certificate.not_after());
            }
        }
        Self { entries, has_backoff: store.secrets.version(&home.secret(backoff::SECRET)).is_some() }
    }
}
