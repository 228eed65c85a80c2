//! The table, and the three questions that the proxy asks of it.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use foldhash::HashMap;

use crate::{Certificate, HostMatch, Offer, Request, Route, Site, Tunnel, host};

/// Where the controller puts each new table and the proxy finds it. Empty until the first.
pub type LiveTable = Arc<ArcSwapOption<Table>>;

/// A clone shares every [`Site`], so the next table costs only the hosts that changed.
#[derive(Clone, Default)]
pub struct Table {
    exact: HashMap<Arc<str>, Arc<Site>>,
    wildcard: HashMap<Arc<str>, Arc<Site>>,
    any: Arc<Site>,
}

impl Table {
    /// Replaces what the table holds for a host.
    pub fn set(&mut self, host: &HostMatch, site: Site) {
        let (sites, name) = match host {
            HostMatch::Exact(name) => (&mut self.exact, name),
            HostMatch::Wildcard(domain) => (&mut self.wildcard, domain),
            HostMatch::Any => return self.any = Arc::new(site),
        };
        if site.is_empty() {
            sites.remove(name);
        } else {
            sites.insert(name.clone(), Arc::new(site));
        }
    }

    /// Every site, in no particular order.
    pub fn sites(&self) -> impl Iterator<Item = (HostMatch, &Arc<Site>)> {
        let exact = self.exact.iter().map(|(name, site)| (HostMatch::Exact(name.clone()), site));
        let wildcard = self.wildcard.iter().map(|(domain, site)| (HostMatch::Wildcard(domain.clone()), site));
        exact.chain(wildcard).chain([(HostMatch::Any, &self.any)])
    }

    /// The best route that matches.
    pub fn route(&self, request: &Request<'_>) -> Option<&Arc<Route>> {
        let sites = self.named_sites(request.host).into_iter().flatten().chain([&*self.any]);
        sites.filter_map(|site| site.route(request)).min_by(|a, b| a.rank().cmp(&b.rank()))
    }

    /// The tunnel that takes TLS connections for a host. `None` means that rsedge terminates them.
    pub fn tunnel(&self, entry_point: &str, host: &str) -> Option<&Tunnel> {
        let [exact, wildcard] = self.named_sites(host);
        match exact {
            // A host with routes of its own is not swallowed by a wildcard's tunnel.
            Some(site) if site.tunnel(entry_point).is_some() || !site.routes().is_empty() => site.tunnel(entry_point),
            _ => wildcard?.tunnel(entry_point),
        }
    }

    /// The certificate for a host: that of an object that serves it, then one that names it exactly,
    /// then one that is valid `now`, then the oldest object's. Failing all, the default.
    pub fn certificate(&self, host: &str, now: i64) -> Option<&Arc<Certificate>> {
        let names_host = |offer: &Offer| {
            offer.certificate.names().iter().any(|name| matches!(name, HostMatch::Exact(name) if **name == *host))
        };
        let offers = self.named_sites(host).into_iter().flatten().flat_map(Site::offers);
        let best = offers.min_by_key(|offer| (!offer.own, !names_host(offer), !offer.certificate.is_valid_at(now)));
        best.or(self.any.offers().first()).map(|offer| &offer.certificate)
    }

    fn named_sites(&self, host: &str) -> [Option<&Site>; 2] {
        let wildcard = if self.wildcard.is_empty() { None } else { host::parent(host) };
        [self.exact.get(host), wildcard.and_then(|domain| self.wildcard.get(domain))].map(|site| site.map(|s| &**s))
    }
}
