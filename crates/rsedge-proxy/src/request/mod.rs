//! One request's way through the proxy: normalise, route, filter, forward, answer.

mod answer;
mod download;
mod forwarded;
mod hop;
mod target;
mod upload;

use std::rc::Rc;

use http::header::{CONNECTION, SERVER, UPGRADE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use rsedge_table::{Action, path};

pub(crate) use self::answer::Answer;
use self::download::Download;
pub use self::forwarded::client_address;
pub(crate) use self::forwarded::{address_text, is_https};
pub(crate) use self::target::authority;
pub(crate) use self::upload::{Upload, UploadBody};
use crate::client::{Busy, Session};
use crate::filter;
use crate::upstream::{self, BackendBody, Balancer};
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
    let balancer = route(session, head)?;

    let mut response = upstream::exchange(session, &balancer, head, upload).await?;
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
fn route(session: &Session, head: &Parts) -> Result<Rc<Balancer>, Answer> {
    let table = session.worker.shared.table.load();
    let table = table.as_ref().ok_or(Answer::Starting)?;
    let entry_point = session.entry_point();
    let authority = authority(&head.headers)?;
    if entry_point.tls && table.tunnel(&entry_point.name, &authority.name).is_some() {
        return Err(Answer::Misdirected);
    }

    let request = rsedge_table::Request {
        entry_point: &entry_point.name,
        tls: entry_point.tls,
        host: &authority.name,
        path: head.uri.path(),
        query: head.uri.query(),
        method: &head.method,
        headers: &head.headers,
    };
    let route = table.route(&request).ok_or(Answer::NoRoute)?;
    if let Some(path) = path::lenient_reading(request.path)
        && let Some(other) = table.route(&rsedge_table::Request { path: &path, ..request })
        && other.is_guarded()
        && !std::ptr::eq(other, route)
    {
        return Err(Answer::AmbiguousPath);
    }

    filter::apply(&route.filters, session, head)?;
    match &route.action {
        Action::Forward(backends) => {
            let backend = backends.choose(fastrand::u64(..)).ok_or(Answer::NoEndpoint)?;
            Ok(session.worker.pool.balancer(&backend.upstream, backend.protocol))
        }
        Action::NotFound => Err(Answer::NoRoute),
        Action::Refuse => Err(Answer::Refused),
    }
}
