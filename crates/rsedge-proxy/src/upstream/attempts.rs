//! The attempts that one request or tunnel makes at an upstream, and who hears of their failures.

use std::fmt::Display;

use super::Balancer;
use super::peer::Peer;
use crate::observe::{Count, Trail};
use crate::worker::Worker;

#[derive(Clone, Copy)]
pub(super) struct Attempts<'a> {
    pub(super) worker: &'a Worker,
    pub(super) balancer: &'a Balancer,
    pub(super) trail: Option<&'a Trail>,
    /// No HTTP is spoken.
    pub(super) is_tunnel: bool,
}

impl Attempts<'_> {
    pub(super) fn note_attempt(self, peer: &Peer) {
        if let Some(trail) = self.trail {
            trail.note_attempt(if self.is_tunnel { "tcp" } else { peer.scheme() }, peer.key.address);
        }
    }

    /// `count` is `ConnectFailures` or `ExchangeFailures`.
    pub(super) fn note_failure(self, count: Count, peer: &Peer, fault: Option<&dyn Display>) {
        self.worker.meters.backend(self.balancer.upstream()).add(count, 1);
        self.note_attempt(peer);
        if let (Some(trail), Some(fault)) = (self.trail, fault) {
            trail.note_fault(fault);
        }
    }

    pub(super) fn note_retry(self) {
        self.worker.meters.backend(self.balancer.upstream()).add(Count::Retries, 1);
        self.trail.inspect(|trail| trail.note_retry());
    }
}
