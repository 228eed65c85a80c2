//! One request's way through the proxy: normalise, route, filter, forward, answer.

mod answer;
mod download;
mod forwarded;
mod hop;
mod routing;
mod target;
mod upload;

use std::rc::Rc;

use http::header::{CONNECTION, SERVER, UPGRADE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use rsedge_table::Action;

pub(crate) use self::answer::Answer;
use self::download::Download;
pub use self::forwarded::client_address;
pub(crate) use self::forwarded::{address_text, is_https};
pub(crate) use self::target::authority;
pub(crate) use self::upload::{Upload, UploadBody};
use crate::client::{Busy, Session};
use crate::filter;
use crate::upstream::{self, BackendBody, Target};
use crate::worker::Phase;

/// The request counts as in progress from this call, not from the first poll.
pub(crate) fn handle(session: Rc<Session>, request: Request<Incoming>) -> impl Future<Output = Response<Download>> {
    let busy = Busy::new(session);
    let (mut head, body) = request.into_parts();
    let upload = Upload::new(busy.session(), &head, body);
    async move {
        let session = busy.session();
        let version = head.version;
        let mut response = match forward(session, &mut head, &upload).await {
            Ok(response) => response.map(download::Source::Backend),
            Err(answer) => answer.into_response(head.method == Method::HEAD).map(download::Source::Text),
        };

        *response.version_mut() = Version::HTTP_11;
        let is_last = session.worker.phase.get() != Phase::Serving || !upload.is_finished();
        let can_close = version != Version::HTTP_2 && response.status() != StatusCode::SWITCHING_PROTOCOLS;
        let headers = response.headers_mut();
        headers.entry(SERVER).or_insert(HeaderValue::from_static("rsedge"));
        if is_last && can_close {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }

        let (head, source) = response.into_parts();
        let body = Download::new(busy, source, &head.headers, version, upload);
        Response::from_parts(head, body)
    }
}

async fn forward(session: &Session, head: &mut Parts, upload: &Upload) -> Result<Response<BackendBody>, Answer> {
    target::normalize(head)?;
    let upgrade = hop::prepare_request(head, upload)?;
    forwarded::set_headers(session, &mut head.headers)?;
    filter::apply(&session.entry_point().filters, session, head)?;
    let target = route(session, head)?;

    let mut response = upstream::exchange(session, &target, head, upload).await?;
    let switched_to =
        response.headers().get(UPGRADE).filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS).cloned();
    hop::prepare_response(response.headers_mut())?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let protocol = switched_to.filter(|protocol| upgrade.is_some_and(|offer| hop::offers(&offer, protocol)));
        hop::set_upgrade(response.headers_mut(), protocol.ok_or(Answer::BadResponse)?);
        let upgraded = response.body_mut().upgrade().await.ok_or(Answer::BadResponse)?;
        session.upgraded.set(Some(Box::new(upgraded)));
    }
    Ok(response)
}

/// Holds the table only while it runs, so that a slow request keeps no old table alive.
fn route(session: &Session, head: &Parts) -> Result<Target, Answer> {
    let table = session.worker.shared.table.load();
    let route = routing::find(table.as_deref().ok_or(Answer::Starting)?, session, head)?;
    filter::apply(&route.filters, session, head)?;
    match &route.action {
        Action::Forward(backends) => Target::choose(session, backends, head),
        Action::NotFound => Err(Answer::NoRoute),
        Action::Respond(status) => Err(Answer::Empty(*status)),
        Action::Refuse => Err(Answer::Refused),
    }
}
