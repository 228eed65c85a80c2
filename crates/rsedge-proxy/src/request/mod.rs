//! One request's way through the proxy: normalise, route, filter, forward, answer.

mod answer;
mod download;
pub(crate) mod forwarded;
mod hop;
mod routing;
mod source;
mod spool;
mod target;
mod upload;

use std::rc::Rc;
use std::sync::Arc;

use http::header::{CONNECTION, Entry, SERVER, UPGRADE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use rsedge_table::{Action, Route};

pub(crate) use self::answer::Answer;
use self::download::Download;
pub(crate) use self::download::{Broken, IdleLimit, is_quiet_stream};
pub use self::forwarded::client_address;
pub(crate) use self::forwarded::{address_text, is_https};
pub(crate) use self::source::{Piece, Reply, Source, Stage};
pub(crate) use self::spool::{SpoolError, SpoolSpace};
pub(crate) use self::target::authority;
pub(crate) use self::upload::{Upload, UploadBody};
use crate::client::{Busy, Session};
use crate::observe::Record;
use crate::upstream::{self, BackendBody, Target};
use crate::worker::Phase;
use crate::{challenge, filter};

/// The request counts as in progress from this call, not from the first poll.
pub(crate) fn handle(session: Rc<Session>, request: Request<Incoming>) -> impl Future<Output = Response<Download>> {
    let busy = Busy::new(session);
    let (mut head, body) = request.into_parts();
    let upload = Upload::new(busy.session(), &head, body);
    let record = Record::new(busy, Some(&head), upload);
    async move {
        let (session, upload) = (record.session(), &record.upload);
        let version = head.version;
        let mut response = forward(&record, &mut head).await.unwrap_or_else(|answer| {
            record.note_answer(&answer);
            answer.into_response(head.method == Method::HEAD).map(Source::Text)
        });
        // For a request that ended before it had a route.
        record.start_span(&mut head.headers);
        record.note_status(response.status());

        *response.version_mut() = Version::HTTP_11;
        let is_last = session.worker.phase.get() != Phase::Serving || !upload.is_finished();
        let can_close = version != Version::HTTP_2 && response.status() != StatusCode::SWITCHING_PROTOCOLS;
        let headers = response.headers_mut();
        match headers.entry(SERVER) {
            Entry::Vacant(server) => drop(server.insert(HeaderValue::from_static("rsedge"))),
            // How a filter asks for none at all.
            Entry::Occupied(server) if server.get().is_empty() => drop(server.remove()),
            Entry::Occupied(_) => {}
        }
        if is_last && can_close {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }

        let (head, source) = response.into_parts();
        let body = Download::new(record, source, &head, version);
        Response::from_parts(head, body)
    }
}

async fn forward(record: &Record, head: &mut Parts) -> Result<Reply, Answer> {
    let (session, upload) = (record.session(), &record.upload);
    target::normalize(head)?;
    let upgrade = hop::prepare_request(head, upload)?;
    forwarded::set_headers(session, &mut head.headers)?;
    if let Some(responder) = &session.worker.shared.config.challenges
        && let Some(lookup) = responder.for_request(head)
        && let Some(authorization) = lookup.await
    {
        return Ok(challenge::reply(authorization));
    }
    let target = match plan(record, head)? {
        Plan::Direct(target) => target,
        // Boxed, so that a request without filters does not carry their state.
        Plan::Filtered(route) => return Ok(Box::pin(filter::run(record, head, upgrade, route)).await),
    };
    record.start_span(&mut head.headers);
    let response = upstream::exchange(session, &target, head, upload, record.trail()).await?;
    record.note_backend_answer(response.status());
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        return Box::pin(switch_protocols(record, response, upgrade)).await;
    }
    accept(response)
}

enum Plan {
    Direct(Target),
    /// Without a route, the entry point's own filters come first.
    Filtered(Option<Arc<Route>>),
}

fn plan(record: &Record, head: &Parts) -> Result<Plan, Answer> {
    let session = record.session();
    if !session.entry_point().filters.is_empty() {
        return Ok(Plan::Filtered(None));
    }
    with_route(session, head, |route| match route.filters.is_empty() {
        true => choose(record, route, head).map(Plan::Direct),
        false => Ok(Plan::Filtered(Some(route.clone()))),
    })
}

/// Holds the table only while it runs, so that a slow request keeps no old table alive.
pub(crate) fn with_route<T>(
    session: &Session,
    head: &Parts,
    then: impl FnOnce(&Arc<Route>) -> Result<T, Answer>,
) -> Result<T, Answer> {
    let table = session.worker.shared.table.load();
    then(routing::find(table.as_deref().ok_or(Answer::Starting)?, session, head)?)
}

pub(crate) fn choose(record: &Record, route: &Route, head: &Parts) -> Result<Target, Answer> {
    let chosen = match &route.action {
        Action::Forward(backends) => Target::choose(record.session(), backends, head),
        Action::NotFound => Err(Answer::NoRoute),
        Action::Respond(status) => Err(Answer::Empty(*status)),
        Action::Refuse => Err(Answer::Refused),
    };
    match &chosen {
        Ok(target) => record.note_backend(route, target.upstream()),
        Err(_) => record.note_route(route),
    }
    chosen
}

/// Readies a backend's response for the next hop. A 101 belongs to [`switch_protocols`].
pub(crate) fn accept(mut response: Response<BackendBody>) -> Result<Reply, Answer> {
    if response.status().is_informational() {
        return Err(Answer::BadResponse);
    }
    hop::prepare_response(response.headers_mut())?;
    Ok(response.map(Source::Backend))
}

/// Takes a backend's 101, if it is to a protocol that the client offered.
pub(crate) async fn switch_protocols(
    record: &Record,
    mut response: Response<BackendBody>,
    offer: Option<HeaderValue>,
) -> Result<Reply, Answer> {
    let chosen = response.headers().get(UPGRADE).cloned();
    let protocol = chosen.filter(|protocol| offer.is_some_and(|offer| hop::offers(&offer, protocol)));
    hop::prepare_response(response.headers_mut())?;
    hop::set_upgrade(response.headers_mut(), protocol.ok_or(Answer::BadResponse)?);
    let mut upgraded = response.body_mut().upgrade().await.ok_or(Answer::BadResponse)?;
    upgraded.idle_limit = response.extensions().get().map(|IdleLimit(limit)| *limit);
    record.session().upgraded.set(Some(Box::new((upgraded, record.meter()))));
    Ok(response.map(Source::Backend))
}
