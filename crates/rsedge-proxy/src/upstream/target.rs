//! Where one request goes: which of its route's backends, spoken to in which way.

use std::rc::Rc;

use http::request::Parts;
use rsedge_table::Backends;

use super::Balancer;
use crate::client::Session;
use crate::request::Answer;

/// It holds nothing of the table.
pub(crate) struct Target {
    pub(super) balancer: Rc<Balancer>,
}

impl Target {
    pub(crate) fn choose(session: &Session, backends: &Backends, _head: &Parts) -> Result<Self, Answer> {
        let backend = backends.choose(fastrand::u64(..)).ok_or(Answer::NoEndpoint)?;
        Ok(Self { balancer: session.worker.pool.balancer(&backend.upstream, backend.protocol) })
    }
}
