//! Runs a keeper for each certificate on the agenda while this replica leads, and reports how they fare.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::Context;
use super::agenda::{Agenda, Entry};
use super::keeper::{Keeper, Post, Status};
use crate::acme::covers;
use crate::{Diagnostic, Key, Severity};

/// Far shorter than the time between one replica ceasing to lead and the next taking over.
const TICK: Duration = Duration::from_millis(500);
/// How long a certificate waits for a wider one that is on its way.
const AWAIT_COVER: Duration = Duration::from_secs(300);

pub(super) struct Supervisor {
    context: Rc<Context>,
    problems: watch::Sender<Vec<Diagnostic>>,
    keepers: JoinSet<()>,
    /// Each with the version of the Secret that it was last told of.
    posts: BTreeMap<Key, (Rc<Post>, Option<String>)>,
    wanted_since: HashMap<Key, Instant>,
    had_backoff: bool,
}

impl Supervisor {
    pub(super) fn new(context: Rc<Context>, problems: watch::Sender<Vec<Diagnostic>>) -> Self {
        let (keepers, posts, wanted_since) = Default::default();
        Self { context, problems, keepers, posts, wanted_since, had_backoff: false }
    }

    pub(super) async fn run(mut self, mut updates: watch::Receiver<Agenda>) {
        loop {
            if self.context.vitals.read().leads() {
                let agenda = updates.borrow_and_update();
                self.staff(&agenda);
                self.report(&agenda);
            } else {
                updates.mark_unchanged();
                self.keepers.abort_all();
                self.posts.clear();
                self.wanted_since.clear();
                self.report(&Agenda::default());
            }
            while self.keepers.try_join_next().is_some() {}
            if let Ok(Err(_)) = timeout(TICK, updates.changed()).await {
                return;
            }
        }
    }

    fn staff(&mut self, agenda: &Agenda) {
        let is_reset = std::mem::replace(&mut self.had_backoff, agenda.has_backoff) && !agenda.has_backoff;
        self.wanted_since.retain(|secret, _| agenda.entries.contains_key(secret));
        self.posts.retain(|secret, (post, version)| {
            let entry = agenda.entries.get(secret).filter(|entry| entry.names == post.names);
            post.is_dismissed.set(entry.is_none());
            if is_reset || entry.is_none_or(|entry| entry.version != *version) {
                *version = entry.and_then(|entry| entry.version.clone());
                post.wake.notify_one();
            }
            entry.is_some()
        });

        for (secret, entry) in &agenda.entries {
            if !self.posts.contains_key(secret) && !self.is_covered(secret, entry, agenda) {
                let post = Rc::new(Post {
                    secret: secret.clone(),
                    names: entry.names.clone(),
                    namespace: entry.origins.first().map(|origin| origin.namespace.to_string()).unwrap_or_default(),
                    status: Default::default(),
                    wake: Default::default(),
                    is_dismissed: false.into(),
                });
                self.keepers.spawn_local(Keeper::new(self.context.clone(), post.clone()).run());
                self.posts.insert(secret.clone(), (post, entry.version.clone()));
            }
        }
    }

    /// As in Traefik, a resolver orders nothing that a wider certificate of a resolver serves. One that
    /// fails, or that a tenant could fill, must not keep another namespace from getting its own.
    fn is_covered(&mut self, secret: &Key, entry: &Entry, agenda: &Agenda) -> bool {
        let home = &self.context.vault.home;
        if !home.reserves(secret) || entry.version.is_some() {
            return false;
        }
        let is_patient = self.wanted_since.entry(secret.clone()).or_insert_with(Instant::now).elapsed() < AWAIT_COVER;
        let is_failing =
            |key| self.posts.get(key).is_some_and(|(post, _)| matches!(*post.status.borrow(), Status::Failing(..)));
        let now = SystemTime::now();
        agenda.entries.iter().any(|(key, wider)| {
            home.reserves(key)
                && covers(&wider.names, &entry.names)
                && !covers(&entry.names, &wider.names)
                && (wider.expiry > Some(now) || (is_patient && !is_failing(key)))
        })
    }

    fn report(&self, agenda: &Agenda) {
        let (mut ready, mut pending, mut failing, mut problems) = (0, 0, 0, Vec::new());
        for (secret, (post, _)) in &self.posts {
            match &*post.status.borrow() {
                Status::Ready => ready += 1,
                Status::Pending => pending += 1,
                Status::Failing(problem, effect) => {
                    failing += 1;
                    let origins = agenda.entries.get(secret).into_iter().flat_map(|entry| &entry.origins);
                    problems.extend(origins.map(|origin| problem.clone().of(origin, Severity::Warning, effect)));
                }
            }
        }
        self.context.vitals.update(|vitals| {
            let acme = vitals.acme.get_or_insert_default();
            (acme.ready, acme.pending, acme.failing) = (ready, pending, failing);
        });
        if *self.problems.borrow() != problems {
            self.problems.send_replace(problems);
        }
    }
}
