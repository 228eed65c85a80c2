//! Where routes send traffic.

use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};

/// The weighted backends of one route.
#[derive(Clone, Debug, PartialEq)]
pub struct Backends(Box<[(u32, Backend)]>);

impl Backends {
    pub fn weighted(backends: impl IntoIterator<Item = (u32, Backend)>) -> Self {
        Self(backends.into_iter().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Backend> {
        self.0.iter().map(|(_, backend)| backend)
    }

    /// Evenly spread tickets choose each backend in proportion to its weight. `None` if none has any.
    pub fn choose(&self, ticket: u64) -> Option<&Backend> {
        let total: u64 = self.0.iter().map(|(weight, _)| u64::from(*weight)).sum();
        let mut left = ticket.checked_rem(total)?;
        for (weight, backend) in &self.0 {
            match left.checked_sub(u64::from(*weight)) {
                Some(rest) => left = rest,
                None => return Some(backend),
            }
        }
        None
    }
}

impl From<Backend> for Backends {
    fn from(backend: Backend) -> Self {
        Self::weighted([(1, backend)])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Backend {
    pub upstream: Arc<Upstream>,
    pub protocol: Protocol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Http1,
    /// HTTP/2 without TLS, by prior knowledge.
    H2c,
    /// TLS, with HTTP/2 if the backend offers it.
    Https,
}

/// One port of a service. Its endpoints are the only part of a table that changes in place.
#[derive(Debug)]
pub struct Upstream {
    name: String,
    endpoints: ArcSwap<Endpoints>,
}

impl Upstream {
    /// An upstream without endpoints. The name is for logs.
    pub fn new(name: String) -> Self {
        Self { name, endpoints: ArcSwap::from_pointee(Endpoints::Addresses(Vec::new())) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn endpoints(&self) -> Guard<Arc<Endpoints>> {
        self.endpoints.load()
    }

    /// Keeps the old `Arc` if nothing changed, since workers compare it by address.
    pub fn set_endpoints(&self, endpoints: Endpoints) {
        if **self.endpoints.load() != endpoints {
            self.endpoints.store(Arc::new(endpoints));
        }
    }
}

/// Two upstreams with the same addresses today may differ tomorrow. An external name is never swapped.
impl PartialEq for Upstream {
    fn eq(&self, other: &Self) -> bool {
        let is_same_name =
            || matches!(**self.endpoints(), Endpoints::External { .. }) && *self.endpoints() == *other.endpoints();
        std::ptr::eq(self, other) || (self.name == other.name && is_same_name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoints {
    Addresses(Vec<SocketAddr>),
    /// A DNS name that the proxy resolves, and whose addresses it does not trust.
    External {
        host: Arc<str>,
        port: u16,
    },
}

impl Endpoints {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Addresses(addresses) if addresses.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backends(weights: &[(u32, &str)]) -> Backends {
        Backends::weighted(weights.iter().map(|&(weight, name)| {
            (weight, Backend { upstream: Arc::new(Upstream::new(name.into())), protocol: Protocol::Http1 })
        }))
    }

    #[test]
    fn backends_are_chosen_in_proportion_to_their_weights() {
        let backends = backends(&[(3, "a"), (0, "b"), (1, "c")]);
        let chosen: String = (0..8).map(|ticket| backends.choose(ticket).unwrap().upstream.name()).collect();
        assert_eq!(chosen, "aaacaaac");
    }

    #[test]
    fn no_backend_is_chosen_when_none_has_weight() {
        assert_eq!(backends(&[(0, "a")]).choose(7), None);
    }
}
