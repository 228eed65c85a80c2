//! Everything that the table holds for one host.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::path_index::PathIndex;
use crate::{Offer, Request, Route, Tunnel};

/// The routes, tunnels and certificates of one [`crate::HostMatch`], each list best first.
#[derive(Default)]
pub struct Site {
    routes: Box<[Arc<Route>]>,
    index: PathIndex,
    tunnels: Box<[Arc<Tunnel>]>,
    offers: Box<[Arc<Offer>]>,
}

impl Site {
    pub fn routes(&self) -> &[Arc<Route>] {
        &self.routes
    }

    pub fn tunnels(&self) -> &[Arc<Tunnel>] {
        &self.tunnels
    }

    pub fn offers(&self) -> &[Arc<Offer>] {
        &self.offers
    }

    /// The routes and tunnels that lose to an equal, only for being younger or later.
    pub fn ties(&self) -> Vec<Tie<'_>> {
        let mut ties = Vec::new();
        let mut equals = HashMap::<_, Vec<&Route>>::new();
        for loser in &self.routes {
            let earlier = equals.entry((loser.priority, loser.path.narrowness(), loser.path.text())).or_default();
            match earlier.iter().find(|winner| winner.conditions.iter().all(|c| loser.conditions.contains(c))) {
                Some(winner) => ties.push(Tie::Route { winner, loser }),
                None => earlier.push(loser),
            }
        }
        for (position, loser) in self.tunnels.iter().enumerate() {
            let shadows =
                |winner: &&Arc<Tunnel>| winner.entry_points.is_none() || winner.entry_points == loser.entry_points;
            ties.extend(self.tunnels[..position].iter().find(shadows).map(|winner| Tie::Tunnel { winner, loser }));
        }
        ties
    }

    pub(crate) fn route(&self, request: &Request<'_>) -> Option<&Arc<Route>> {
        let candidates = self.index.candidates(request.path).iter();
        candidates.map(|&position| &self.routes[position]).find(|route| route.admits(request))
    }

    pub(crate) fn tunnel(&self, entry_point: &str) -> Option<&Tunnel> {
        self.tunnels.iter().map(|tunnel| &**tunnel).find(|tunnel| tunnel.listens_on(entry_point))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.routes.is_empty() && self.tunnels.is_empty() && self.offers.is_empty()
    }
}

/// The parts of a [`Site`], in any order but that of the parts from one object.
#[derive(Default)]
pub struct SiteBuilder {
    pub routes: Vec<Arc<Route>>,
    pub tunnels: Vec<Arc<Tunnel>>,
    pub offers: Vec<Arc<Offer>>,
}

impl SiteBuilder {
    pub fn build(mut self) -> Site {
        self.routes.sort_by(|a, b| a.rank().cmp(&b.rank()));
        self.tunnels.sort_by(|a, b| a.origin.cmp(&b.origin));
        self.offers.sort_by(|a, b| (!a.own, &a.origin).cmp(&(!b.own, &b.origin)));
        // Thousands of objects may name one wildcard certificate, and a handshake reads this list.
        let mut seen = HashSet::new();
        self.offers.retain(|offer| seen.insert(Arc::as_ptr(&offer.certificate)));
        Site {
            index: PathIndex::new(self.routes.iter().map(|route| &**route)),
            routes: self.routes.into(),
            tunnels: self.tunnels.into(),
            offers: self.offers.into(),
        }
    }
}

pub enum Tie<'a> {
    Route { winner: &'a Route, loser: &'a Route },
    Tunnel { winner: &'a Tunnel, loser: &'a Tunnel },
}
