//! One worker's memory of backends. It is keyed by upstream and by address, so it outlives a table.

use std::cell::RefCell;
use std::mem::{Discriminant, discriminant};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use rsedge_table::{Backend, BackendTls, Protocol, Upstream};
use tokio::time::Instant;

use super::Balancer;
use super::peer::{Peer, PeerKey};

/// A balancer that no request has used for this many sweeps is forgotten.
const BALANCER_SWEEPS: u32 = 120;

/// A balancer keeps its upstream and its TLS settings alive, so their addresses stay unique.
type BalancerKey = (*const Upstream, Discriminant<Protocol>, *const BackendTls);

#[derive(Default)]
pub(crate) struct Pool {
    balancers: RefCell<HashMap<BalancerKey, Rc<Balancer>>>,
    peers: RefCell<HashMap<PeerKey, Rc<Peer>>>,
}

impl Pool {
    pub(crate) fn balancer(&self, Backend { upstream, protocol, .. }: &Backend) -> Rc<Balancer> {
        let tls = if let Protocol::Https(tls) = protocol { Arc::as_ptr(tls) } else { std::ptr::null() };
        let mut balancers = self.balancers.borrow_mut();
        let balancer = balancers
            .entry((Arc::as_ptr(upstream), discriminant(protocol), tls))
            .or_insert_with(|| Rc::new(Balancer::new(upstream.clone(), protocol.clone())));
        balancer.unused_sweeps.set(0);
        balancer.clone()
    }

    pub(super) fn peer(&self, key: PeerKey) -> Rc<Peer> {
        self.peers.borrow_mut().entry(key.clone()).or_insert_with(|| Rc::new(Peer::new(key))).clone()
    }

    /// Closes connections that have been idle for `idle_limit`, and forgets what nothing uses.
    pub(crate) fn sweep(&self, idle_limit: Duration) {
        self.balancers.borrow_mut().retain(|_, balancer| {
            balancer.unused_sweeps.update(|sweeps| sweeps + 1);
            balancer.unused_sweeps.get() < BALANCER_SWEEPS
        });
        let now = Instant::now();
        self.peers.borrow_mut().retain(|_, peer| {
            peer.close_idle(now, idle_limit);
            Rc::strong_count(peer) > 1
        });
    }

    /// Frees the descriptors of all idle connections.
    pub(super) fn close_all_idle(&self) {
        let now = Instant::now();
        self.peers.borrow().values().for_each(|peer| peer.close_idle(now, Duration::ZERO));
    }
}
