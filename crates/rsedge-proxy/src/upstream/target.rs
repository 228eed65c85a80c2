//! Where one request goes: which of its route's backends, spoken to in which way.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::header::SET_COOKIE;
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use rsedge_table::{Backends, Choice, StickyCookie, Timeouts, Upstream};

use super::attempts::Attempts;
use super::peer::Peer;
use super::{Balancer, sticky};
use crate::client::Session;
use crate::observe::Trail;
use crate::request::Answer;

/// It holds nothing of the table.
pub(crate) struct Target {
    pub(super) balancer: Rc<Balancer>,
    pub(super) rewrites_host: bool,
    pub(super) response_timeout: Option<Duration>,
    pub(super) timeouts: Timeouts,
    sticky: Option<Arc<StickyCookie>>,
    /// For the choices among backends that the client has yet to remember.
    cookies: Vec<HeaderValue>,
}

impl Target {
    pub(crate) fn choose(session: &Session, mut backends: &Backends, head: &Parts) -> Result<Self, Answer> {
        let mut cookies = Vec::new();
        let backend = loop {
            let remembered = backends.sticky.as_ref().and_then(|cookie| {
                let sent = sticky::read(cookie, &head.headers)?;
                backends.choices().iter().map(|(_, choice)| choice).find(|choice| sticky::token(choice.name()) == sent)
            });
            let choice = remembered.or_else(|| backends.choose()).ok_or(Answer::NoEndpoint)?;
            if let (Some(cookie), None) = (&backends.sticky, remembered) {
                cookies.extend(sticky::write(cookie, &sticky::token(choice.name())));
            }
            match choice {
                Choice::One(backend) => break backend,
                Choice::Group { backends: inner, .. } => backends = inner,
            }
        };
        Ok(Self {
            balancer: match backend.proxy_protocol {
                None => session.worker.pool.balancer(backend),
                Some(version) => Balancer::for_client(session, backend, version)?,
            },
            rewrites_host: backend.rewrites_host,
            response_timeout: backend.response_timeout.or(session.limits().response_timeout),
            timeouts: backend.timeouts,
            sticky: backend.sticky.clone(),
            cookies,
        })
    }

    pub(crate) fn upstream(&self) -> &Arc<Upstream> {
        self.balancer.upstream()
    }

    /// A filter sends the request there once more.
    pub(crate) fn note_retry(&self, session: &Session, trail: Option<&Trail>) {
        Attempts { worker: &session.worker, balancer: &self.balancer, trail, is_tunnel: false }.note_retry();
    }

    /// The token of the endpoint that the client had before.
    pub(super) fn remembered<'a>(&self, head: &'a Parts) -> Option<&'a str> {
        sticky::read(self.sticky.as_ref()?, &head.headers)
    }

    /// Has the client remember whatever it does not already.
    pub(super) fn set_cookies(&self, head: &Parts, peer: &Peer, response: &mut HeaderMap) {
        let is_new = |_: &&Arc<StickyCookie>| self.remembered(head) != Some(peer.token());
        let endpoint = self.sticky.as_ref().filter(is_new).and_then(|cookie| sticky::write(cookie, peer.token()));
        for cookie in self.cookies.iter().cloned().chain(endpoint) {
            response.append(SET_COOKIE, cookie);
        }
    }
}
