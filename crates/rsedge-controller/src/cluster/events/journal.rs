//! Decides which Event to write next, from what is wrong now and what has been written.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::notice::{Notice, Reason, Subject, Topic};
use crate::cluster::api;
use crate::diagnostic::one_line;

/// A problem must have come or gone for this long. An Ingress that is applied just before its Service has none.
const SETTLE: Duration = Duration::from_secs(2);
/// The API server deletes an Event an hour after its last change.
const RENEW: Duration = Duration::from_secs(30 * 60);
const LONGEST_FAILURE_PAUSE: Duration = Duration::from_secs(30);

/// Every replica keeps one, so that a new leader knows what its predecessor has announced.
#[derive(Default)]
pub(super) struct Journal {
    entries: BTreeMap<Topic, Entry>,
}

struct Entry {
    notice: Notice,
    since: Timestamp,
    has_cleared: bool,
    /// By this replica or, presumably, by the leader.
    is_announced: bool,
    next_write: Instant,
    failures: u32,
}

pub(super) struct Write {
    pub(super) topic: Topic,
    pub(super) notice: Notice,
    pub(super) since: Timestamp,
}

impl Journal {
    /// `is_ours` says whether anything may still be written on a subject.
    pub(super) fn update(
        &mut self,
        current: BTreeMap<Topic, Notice>,
        is_ours: impl Fn(&Subject) -> bool,
        now: Instant,
    ) {
        self.entries.retain(|topic, entry| {
            if !current.contains_key(topic) && !entry.has_cleared {
                (entry.has_cleared, entry.since, entry.next_write) = (true, Timestamp::now(), now + SETTLE);
            }
            !entry.has_cleared || current.contains_key(topic) || (entry.is_announced && is_ours(&topic.0))
        });
        for (topic, notice) in current {
            let known = self.entries.get(&topic);
            if known.is_none_or(|entry| entry.has_cleared || entry.notice != notice) {
                let is_announced = known.is_some_and(|entry| entry.is_announced);
                let entry = Entry {
                    notice,
                    since: Timestamp::now(),
                    has_cleared: false,
                    is_announced,
                    next_write: now + SETTLE,
                    failures: 0,
                };
                self.entries.insert(topic, entry);
            }
        }
    }

    /// What is due, most urgent first.
    pub(super) fn plan(&mut self, leads: bool, now: Instant) -> Vec<Write> {
        let mut writes = Vec::new();
        self.entries.retain(|topic, entry| {
            if entry.next_write > now {
                return true;
            }
            // A replica that lacks a permission may never get as far as the Lease, and neither would any other.
            if !leads && entry.notice.reason != Reason::MissingPermission {
                entry.is_announced = true;
                return !entry.has_cleared;
            }
            let resolved =
                || Notice { reason: Reason::Resolved, message: one_line(&format!("No longer so: {}.", topic.1)) };
            let notice = if entry.has_cleared { resolved() } else { entry.notice.clone() };
            writes.push(Write { topic: topic.clone(), notice, since: entry.since });
            true
        });
        writes.sort_by_key(|write| write.notice.reason);
        writes
    }

    pub(super) fn note_written(&mut self, write: &Write, now: Instant) {
        if write.notice.reason == Reason::Resolved {
            self.entries.remove(&write.topic);
        } else if let Some(entry) = self.entries.get_mut(&write.topic) {
            (entry.is_announced, entry.next_write, entry.failures) = (true, now + RENEW, 0);
        }
    }

    pub(super) fn note_failed(&mut self, write: &Write, now: Instant) {
        if let Some(entry) = self.entries.get_mut(&write.topic) {
            entry.failures += 1;
            entry.next_write = now + api::back_off(entry.failures, LONGEST_FAILURE_PAUSE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(causes: &[&str]) -> BTreeMap<Topic, Notice> {
        let notice = |cause: &str| Notice { reason: Reason::Refused, message: cause.into() };
        causes.iter().map(|&cause| ((Subject::Installation, cause.into()), notice(cause))).collect()
    }

    /// The messages that are written if the problems are these at `now`, and nothing changes for a while.
    fn written(journal: &mut Journal, causes: &[&str], leads: bool, now: Instant) -> Vec<String> {
        journal.update(problems(causes), |_| true, now);
        let writes = journal.plan(leads, now + SETTLE);
        writes.iter().for_each(|write| journal.note_written(write, now + SETTLE));
        writes.into_iter().map(|write| write.notice.message).collect()
    }

    #[test]
    fn a_lasting_problem_is_written_again_only_before_its_event_would_expire() {
        let (mut journal, start) = (Journal::default(), Instant::now());
        assert_eq!(written(&mut journal, &["a"], true, start), ["a"]);
        assert_eq!(written(&mut journal, &["a", "b"], true, start + RENEW / 2), ["b"]);
        assert_eq!(written(&mut journal, &["a", "b"], true, start + RENEW), ["a"]);
    }

    #[test]
    fn a_problem_that_passes_at_once_is_never_mentioned() {
        let (mut journal, start) = (Journal::default(), Instant::now());
        journal.update(problems(&["a"]), |_| true, start);
        assert!(journal.plan(true, start + SETTLE / 2).is_empty());
        assert!(written(&mut journal, &[], true, start + SETTLE / 2).is_empty());
    }

    #[test]
    fn a_new_leader_says_that_a_problem_from_before_its_time_has_cleared_and_says_it_once() {
        let (mut journal, start) = (Journal::default(), Instant::now());
        assert!(written(&mut journal, &["a"], false, start).is_empty());
        assert_eq!(written(&mut journal, &[], true, start + SETTLE), ["No longer so: a."]);
        assert!(written(&mut journal, &[], true, start + RENEW).is_empty());
    }
}
