//! Chooses among the endpoints of one upstream.

use std::cell::{Cell, RefCell};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rsedge_table::{Backend, Endpoints, Protocol, Upstream};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::peer::{Peer, PeerKey};
use super::{Affinity, external, raw, sticky};
use crate::accept::rotation;
use crate::client::Session;
use crate::request::Answer;
use crate::worker::Worker;

/// The system resolver does not say how long an answer holds. CoreDNS caches for 30 s.
const RESOLVED_FOR: Duration = Duration::from_secs(10);
const UNRESOLVED_FOR: Duration = Duration::from_secs(1);

pub(crate) struct Balancer {
    upstream: Arc<Upstream>,
    protocol: Protocol,
    /// What each connection starts with. It names a client, so no other may use these peers.
    preamble: Option<Rc<[u8]>>,
    view: RefCell<View>,
    turn: Cell<usize>,
    /// Lets one request at a time resolve an external name.
    resolving: Mutex<()>,
    pub(super) unused_sweeps: Cell<u32>,
}

/// The upstream's endpoints as this worker's peers.
struct View {
    of: Option<Arc<Endpoints>>,
    peers: Vec<Rc<Peer>>,
    /// Why there are no peers, if there are none.
    lack: Answer,
    /// Set if the peers came from resolving a name.
    expires: Option<Instant>,
}

impl Balancer {
    pub(super) fn new(upstream: Arc<Upstream>, protocol: Protocol) -> Self {
        Self {
            upstream,
            protocol,
            preamble: None,
            view: RefCell::new(View { of: None, peers: Vec::new(), lack: Answer::NoEndpoint, expires: None }),
            // Workers and replicas should not all start with the same endpoint.
            turn: Cell::new(fastrand::usize(..)),
            resolving: Mutex::new(()),
            unused_sweeps: Cell::new(0),
        }
    }

    /// For one request to a backend that takes a PROXY protocol header. Its connection ends with it.
    pub(super) fn for_client(session: &Session, backend: &Backend, version: u8) -> Result<Rc<Self>, Answer> {
        let any = if session.peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let ends = (session.peer, SocketAddr::new(any, session.local_port()));
        let preamble = Some(raw::proxy_header(version, ends).map_err(|_| Answer::Unreachable)?.into());
        Ok(Rc::new(Self { preamble, ..Self::new(backend.upstream.clone(), backend.protocol.clone()) }))
    }

    pub(super) fn preamble(&self) -> &[u8] {
        self.preamble.as_deref().unwrap_or_default()
    }

    pub(super) fn upstream(&self) -> &Arc<Upstream> {
        &self.upstream
    }

    pub(super) fn name(&self) -> &str {
        self.upstream.name()
    }

    /// Round robin, but the endpoint after the next wins if fewer requests wait for it. That keeps a
    /// hung endpoint from collecting every client. An affinity for a healthy endpoint beats all.
    pub(super) async fn pick(
        &self,
        worker: &Worker,
        tried: &[SocketAddr],
        affinity: Option<Affinity<'_>>,
    ) -> Result<Rc<Peer>, Answer> {
        if self.is_stale() {
            Box::pin(self.refresh(worker)).await;
        }
        let view = self.view.borrow();
        let turn = self.turn.replace(self.turn.get().wrapping_add(1));
        let untried = rotation(view.peers.len(), turn)
            .map(|index| &view.peers[index])
            .filter(|peer| !tried.contains(&peer.key.address));
        let healthy = untried.clone().filter(|peer| !peer.is_avoided());
        let kept = affinity.and_then(|affinity| match affinity {
            Affinity::Token(token) => healthy.clone().find(|peer| peer.token() == token),
            Affinity::Hash(hash) => healthy.clone().max_by_key(|peer| sticky::score(hash, peer.key.address)),
        });
        let chosen = kept.or_else(|| healthy.take(2).min_by_key(|peer| peer.load())).or_else(|| untried.clone().next());
        let peer = chosen.ok_or_else(|| view.lack.clone())?;
        peer.note_chosen();
        Ok(peer.clone())
    }

    /// Whether what is sent there could come back to this proxy for the same route.
    pub(super) fn may_loop(&self) -> bool {
        matches!(self.view.borrow().of.as_deref(), Some(Endpoints::External { is_helper: false, .. }))
    }

    fn is_stale(&self) -> bool {
        let view = self.view.borrow();
        !view.of.as_ref().is_some_and(|seen| Arc::ptr_eq(seen, &self.upstream.endpoints()))
            || view.expires.is_some_and(|at| at <= Instant::now())
    }

    async fn refresh(&self, worker: &Worker) {
        let _one_at_a_time = self.resolving.lock().await;
        if !self.is_stale() {
            return;
        }
        let endpoints = Arc::clone(&self.upstream.endpoints());
        let peer = |address: &SocketAddr, name| {
            let key = PeerKey { address: *address, protocol: self.protocol.clone(), name };
            if self.preamble.is_some() { Rc::new(Peer::new(key)) } else { worker.pool.peer(key) }
        };
        let (peers, lack, lifetime) = match &*endpoints {
            Endpoints::Addresses(addresses) => {
                (addresses.iter().map(|address| peer(address, None)).collect(), Answer::NoEndpoint, None)
            }
            Endpoints::External { host, port, is_helper } => {
                let is_renewal = self.view.borrow().of.as_ref() == Some(&endpoints);
                // Other requests go on with the old addresses meanwhile.
                self.view.borrow_mut().expires = Some(Instant::now() + worker.limits().connect_timeout);
                match external::resolve(host, *port, *is_helper, worker.limits().connect_timeout).await {
                    Ok(addresses) => {
                        let peers = addresses.iter().map(|address| peer(address, Some(host.clone())));
                        (peers.collect(), Answer::NoEndpoint, Some(RESOLVED_FOR))
                    }
                    Err((answer, cause)) => {
                        let mut view = self.view.borrow_mut();
                        if view.lack != answer {
                            tracing::warn!("The external name {host} of {} cannot be used: {cause}.", self.name());
                        }
                        // An outage of DNS is no reason to stop using addresses that work.
                        let keep = is_renewal && answer == Answer::Unresolved;
                        (if keep { std::mem::take(&mut view.peers) } else { Vec::new() }, answer, Some(UNRESOLVED_FOR))
                    }
                }
            }
        };
        let expires = lifetime.map(|lifetime| Instant::now() + lifetime);
        self.view.replace(View { of: Some(endpoints), peers, lack, expires });
    }
}
