//! The record of one tunnel: a TCP or passthrough connection, or a UDP session.

use std::cell::Cell;
use std::net::SocketAddr;
use std::sync::Arc;

use rsedge_table::{Transport, Tunnel, Upstream};
use tokio::time::Instant;

use super::meters::Open;
use super::series::Family;
use super::story::{Asked, Ending, Story};
use super::{Count, Trail};
use crate::accept::Door;
use crate::worker::Worker;

/// Its bytes count as they pass. Dropping it logs it.
pub(crate) struct Passage<'a> {
    worker: &'a Worker,
    entry_point: Door,
    open: Open,
    started: Instant,
    received: Cell<u64>,
    sent: Cell<u64>,
    cause: Cell<Option<&'static str>>,
    detail: Option<Box<(Story, Trail)>>,
}

impl<'a> Passage<'a> {
    /// `host` is the server name in the handshake, if there is one.
    pub(crate) fn new(
        worker: &'a Worker,
        entry_point: Door,
        peer: SocketAddr,
        host: &str,
        tunnel: &Tunnel,
        backend: Option<&Arc<Upstream>>,
    ) -> Self {
        let detail = worker.shared.observers.access_log.is_some().then(|| {
            // CrowdSec's parser fails on a protocol without a slash.
            let (scheme, protocol) = match tunnel.transport {
                Transport::Tcp => ("tcp", "TCP/IP"),
                Transport::Udp => ("udp", "UDP/IP"),
                Transport::Passthrough | Transport::Terminated(_) => ("tls", "TCP/IP"),
            };
            let story = Story::new(peer, scheme, Asked { protocol, host: host.try_into().ok(), ..Asked::default() });
            Box::new((
                Story { route: Some(tunnel.origin.clone()), backend: backend.cloned(), ..story },
                Trail::default(),
            ))
        });
        let open = worker.meters.get(Family::Tunnels, entry_point, Some(&tunnel.origin), backend).open();
        let (received, sent, cause) = Default::default();
        Self { worker, entry_point, open, started: Instant::now(), received, sent, cause, detail }
    }

    /// `None` if nobody would read it.
    pub(crate) fn trail(&self) -> Option<&Trail> {
        self.detail.as_deref().map(|(_, trail)| trail)
    }

    /// `count` is `Received` or `Sent`.
    pub(crate) fn add(&self, count: Count, bytes: u64) {
        self.open.0.add(count, bytes);
        if matches!(count, Count::Received) { &self.received } else { &self.sent }.update(|total| total + bytes);
    }

    pub(crate) fn note_cause(&self, cause: Option<&'static str>) {
        self.cause.set(cause);
    }
}

impl Drop for Passage<'_> {
    fn drop(&mut self) {
        let shared = &self.worker.shared;
        if let (Some(log), Some((story, trail))) = (&shared.observers.access_log, self.detail.as_deref_mut()) {
            story.cause = self.cause.get();
            let ending = Ending {
                entry_point: &self.entry_point.name(&shared.config.entry_points),
                status: 0,
                received: self.received.get(),
                sent: self.sent.get(),
                duration: self.started.elapsed(),
            };
            log.write(story, trail, &ending);
        }
    }
}
