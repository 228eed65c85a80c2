//! A request on its way through filters.

use http::header::HOST;
use http::request::Parts;
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode, Uri};
use rsedge_table::filter::is_framing;
use rsedge_table::{Backends, Route};

use super::State;
use crate::client::Session;
use crate::observe::Record;
use crate::request::{self, Answer, Reply, Upload, forwarded};
use crate::upstream::{self, Target};

pub(super) struct Call<'a> {
    pub(super) session: &'a Session,
    pub(super) record: &'a Record,
    /// Its `X-Forwarded-For` lacks the peer, which is added only as the request leaves.
    pub(super) head: &'a mut Parts,
    pub(super) upload: &'a Upload,
    /// The protocols that the client asked to switch to.
    upgrade: Option<HeaderValue>,
    /// A filter removed `X-Forwarded-For`, so the backend is not to learn of the peer.
    pub(super) hides_peer: bool,
    /// A rewrite left nothing of the path. The head has `/`, since it must have something.
    pub(super) path_is_empty: bool,
    /// As it was before the first rewrite, once there has been one.
    pub(super) original_uri: Option<Uri>,
    /// Why the backend gave no response, the last time that it was asked.
    pub(super) failure: Option<Answer>,
    /// By all of the request's filters together.
    pub(super) retries: u32,
}

impl<'a> Call<'a> {
    pub(super) fn new(record: &'a Record, head: &'a mut Parts, upgrade: Option<HeaderValue>) -> Self {
        forwarded::withdraw_peer(&mut head.headers);
        let (session, upload) = (&**record.session(), &record.upload);
        Self {
            session,
            record,
            head,
            upload,
            upgrade,
            hides_peer: false,
            path_is_empty: false,
            original_uri: None,
            failure: None,
            retries: 0,
        }
    }

    /// The request has found its route.
    pub(super) fn enter(&mut self, route: &Route) {
        self.record.note_route(route);
        self.record.start_span(&mut self.head.headers);
    }

    pub(super) fn state(&self) -> &'a State {
        &self.session.worker.shared.filters
    }

    /// That of the connection, whatever a proxy in front says.
    pub(super) fn scheme(&self) -> &'static str {
        if self.session.is_tls() { "https" } else { "http" }
    }

    /// As the client wrote it, with any port.
    pub(super) fn host(&self) -> &str {
        self.head.headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
    }

    pub(super) fn url(&self) -> String {
        format!("{}://{}{}", self.scheme(), self.host(), self.head.uri)
    }

    /// Does what the route is for.
    pub(super) async fn act(&mut self, route: &Route) -> Result<Reply, Answer> {
        let target = request::choose(self.record, route, self.head)?;
        if self.retries > 0 {
            target.note_retry(self.session, self.record.trail());
        }
        if !self.hides_peer {
            forwarded::append_peer(self.session, &mut self.head.headers);
        }
        let response = upstream::exchange(self.session, &target, self.head, self.upload, self.record.trail()).await;
        if !self.hides_peer {
            forwarded::withdraw_peer(&mut self.head.headers);
        }
        self.failure = response.as_ref().err().cloned();
        match response.inspect(|response| self.record.note_backend_answer(response.status()))? {
            response if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
                request::switch_protocols(self.record, response, self.upgrade.clone()).await
            }
            response => request::accept(response),
        }
    }

    /// A GET for a filter's own use, with those of the request's headers that are `wanted`.
    pub(super) fn side_request(&self, target: PathAndQuery, wanted: impl Fn(&HeaderName) -> bool) -> Parts {
        let (mut head, ()) = Request::new(()).into_parts();
        let headers = self.head.headers.iter().filter(|(name, _)| !is_framing(name) && wanted(name));
        head.headers = HeaderMap::from_iter(headers.map(|(name, value)| (name.clone(), value.clone())));
        head.uri = target.into();
        head
    }

    pub(super) async fn ask(&self, server: &Backends, head: &Parts, upload: &Upload) -> Result<Reply, Answer> {
        let target = Target::choose(self.session, server, head)?;
        request::accept(upstream::exchange(self.session, &target, head, upload, None).await?)
    }
}
