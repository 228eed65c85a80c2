//! Sends a request to an upstream, and sends it again where that is safe.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use http::header::{HOST, UPGRADE};
use http::request::Parts;
use http::uri::{Authority, Scheme};
use http::{Request, Response, Uri, Version};
use rsedge_table::Protocol;
use tokio::time::{Instant, sleep_until};

use super::attempts::Attempts;
use super::http1::Http1;
use super::http2::{self, Stream};
use super::peer::{Connection, Needs, Peer};
use super::race::race;
use super::{BackendBody, Target};
use crate::client::Session;
use crate::observe::{Count, Trail};
use crate::request::{Answer, Upload, UploadBody};

/// A request that crashes whatever reads it must not take down every endpoint.
const MOST_DELIVERIES: u32 = 3;
const MOST_ATTEMPTS: u32 = 8;
/// Fits in a receive window, so a live host acknowledges it whether or not the backend reads.
const SMALL_BODY_BYTES: u64 = 16 * 1024;

pub(crate) async fn exchange(
    session: &Session,
    target: &Target,
    head: &Parts,
    upload: &Upload,
    trail: Option<&Trail>,
) -> Result<Response<BackendBody>, Answer> {
    let (worker, balancer) = (&*session.worker, &*target.balancer);
    let account = Attempts { worker, balancer, trail, is_tunnel: false };
    let needs = Needs { http1: head.headers.contains_key(UPGRADE), certainty: !head.method.is_idempotent() };
    let mut excluded = Vec::new();
    let (mut attempts, mut deliveries) = (0, 0);
    let mut last_failure = None;
    loop {
        let (peer, connection, reused) = match connect(account, needs, &excluded, target.remembered(head)).await {
            Ok(connected) => connected,
            Err(answer) => return Err(last_failure.unwrap_or(answer)),
        };
        if last_failure.is_some() {
            account.note_retry();
        }
        let mut request = Request::from_parts(head.clone(), upload.body());
        if target.rewrites_host {
            request.headers_mut().insert(HOST, peer.authority().try_into().map_err(|_| Answer::BadHost)?);
        }
        if balancer.may_loop() {
            worker.shared.loops.mark_request(request.headers_mut())?;
        }

        let waiting = peer.wait();
        let sent = async {
            match connection {
                Connection::Http1(connection) => send_http1(session, &peer, connection, request, upload).await,
                Connection::Http2(stream) => Box::pin(send_http2(session, &peer, stream, request, upload)).await,
            }
        };
        let result = match target.response_timeout {
            None => sent.await,
            Some(limit) => Box::pin(within(limit, upload, sent)).await,
        };
        drop(waiting);
        let failure = match result {
            Ok(mut response) => {
                target.set_cookies(head, &peer, response.headers_mut());
                return Ok(response);
            }
            Err(failure) => failure,
        };
        if let Some(answer) = upload.failure() {
            return Err(answer);
        }

        account.note_failure(Count::ExchangeFailures, &peer, failure.error.as_ref().map(|error| error as _));
        attempts += 1;
        deliveries += u32::from(failure.delivered);
        if failure.answer == Answer::Silent {
            peer.note_failure(balancer.name(), &"it stopped taking what is sent to it");
        }
        if failure.answer == Answer::NoResponse && (reused || !failure.delivered) {
            // The backend may only have closed this connection. Its other idle ones are older still.
            peer.close_idle(Instant::now(), Duration::ZERO);
        } else {
            excluded.push(peer.key.address);
        }
        let is_safe = !failure.delivered || head.method.is_idempotent();
        let could_help = matches!(failure.answer, Answer::NoResponse | Answer::Silent);
        if !(is_safe && could_help && upload.can_repeat() && deliveries < MOST_DELIVERIES && attempts < MOST_ATTEMPTS) {
            return Err(failure.answer);
        }
        last_failure = Some(failure.answer);
    }
}

struct Failure {
    answer: Answer,
    /// The backend may have acted on the request.
    delivered: bool,
    error: Option<Box<str>>,
}

impl Failure {
    const SLOW: Self = Self { answer: Answer::SlowResponse, delivered: true, error: None };

    fn new(error: &hyper::Error, delivered: bool) -> Self {
        let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let answer = causes.find_map(|cause| {
            let h2 = cause.downcast_ref::<h2::Error>();
            let io = cause.downcast_ref::<io::Error>().or_else(|| h2?.get_io());
            match io.map(io::Error::kind) {
                Some(io::ErrorKind::TimedOut | io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable) => {
                    Some(Answer::Silent)
                }
                _ => h2.is_some_and(h2::Error::is_library).then_some(Answer::BadResponse),
            }
        });
        Self {
            answer: answer.unwrap_or(if error.is_parse() { Answer::BadResponse } else { Answer::NoResponse }),
            delivered,
            error: Some(error.source().unwrap_or(error).to_string().into()),
        }
    }
}

type Attempt = Result<Response<BackendBody>, Failure>;

/// Also says whether the connection had been open before.
async fn connect(
    account: Attempts<'_>,
    needs: Needs,
    excluded: &[SocketAddr],
    remembered: Option<&str>,
) -> Result<(Rc<Peer>, Connection, bool), Answer> {
    let Attempts { worker, balancer, .. } = account;
    let idle_limit = worker.limits().backend_idle_timeout;
    let first = balancer.pick(worker, excluded, remembered).await?;
    if let Some(connection) = first.checkout(needs, idle_limit) {
        account.note_attempt(&first);
        return Ok((first, connection, true));
    }
    let open = async |peer: &Peer| match peer.checkout(needs, idle_limit) {
        Some(connection) => Ok((connection, true)),
        None => Ok((worker.shared.dialer.open(peer, needs).await?, false)),
    };
    // Boxed, so that the usual request does not carry the state of a handshake.
    let (peer, (connection, reused)) = Box::pin(race(account, first, excluded, open)).await?;
    Ok((peer, connection, reused))
}

async fn send_http1(
    session: &Session,
    peer: &Rc<Peer>,
    mut connection: Box<Http1>,
    mut request: Request<UploadBody>,
    upload: &Upload,
) -> Attempt {
    *request.version_mut() = Version::HTTP_11;
    let limits = session.limits();
    // Silence after a small request means a dead host. With more to send, it may mean a busy backend.
    let is_small =
        upload.length().is_some_and(|length| length <= SMALL_BODY_BYTES) && !request.headers().contains_key(UPGRADE);
    // For a request that cannot be repeated once sent, it must be known whether it was.
    let outbox = request.method().is_idempotent().then_some(&session.worker.outbox);
    connection.wire.begin(if is_small { limits.connect_timeout } else { limits.body_timeout }, outbox);
    connection.wire.limit_reads(session.buffer_share());
    match connection.send(request).await {
        Ok(response) => Ok(BackendBody::over_http1(response, peer.clone(), connection)),
        Err(error) => Err(Failure::new(&error, connection.wire.has_sent())),
    }
}

async fn send_http2(
    session: &Session,
    peer: &Peer,
    stream: Stream,
    mut request: Request<UploadBody>,
    upload: &Upload,
) -> Attempt {
    *request.version_mut() = Version::HTTP_2;
    let host = request.headers_mut().remove(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let mut uri = request.uri().clone().into_parts();
    uri.scheme = Some(if matches!(peer.key.protocol, Protocol::Https(_)) { Scheme::HTTPS } else { Scheme::HTTP });
    uri.authority = host.or_else(|| peer.key.address.to_string().try_into().ok());
    *request.uri_mut() =
        Uri::from_parts(uri).map_err(|_| Failure { answer: Answer::BadHost, delivered: false, error: None })?;

    // Flow control can hold an upload back while the socket looks healthy.
    let held_back = until_stale(session.limits().body_timeout, || upload.held_back_since());
    let response = tokio::select! {
        biased;
        response = stream.send(request) => response,
        () = held_back, if !upload.is_finished() => return Err(Failure::SLOW),
    };
    match response {
        Ok(response) => Ok(BackendBody::over_http2(response, stream)),
        Err(error) => Err(Failure::new(error.error(), error.message().is_none() && !http2::was_refused(error.error()))),
    }
}

/// The wait for the response head counts from the last progress of the upload.
async fn within(limit: Duration, upload: &Upload, attempt: impl Future<Output = Attempt>) -> Attempt {
    let started = Instant::now();
    tokio::select! {
        biased;
        result = attempt => result,
        () = until_stale(limit, || upload.progress_at().max(Some(started))) => Err(Failure::SLOW),
    }
}

/// Ends once the time that `since` gives is `limit` ago.
async fn until_stale(limit: Duration, since: impl Fn() -> Option<Instant>) {
    while since().is_none_or(|since| since.elapsed() < limit) {
        sleep_until(since().unwrap_or_else(Instant::now) + limit).await;
    }
}
