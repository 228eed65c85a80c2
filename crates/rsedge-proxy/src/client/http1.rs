//! Serves HTTP/1 to a client.

use std::cell::Cell;
use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;

use futures_util::FutureExt;
use http::{Extensions, StatusCode};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio_util::io::InspectReader;

use super::watchdog::{Event, watch};
use super::{Busy, ClientIo, Session, spelling};
use crate::observe::Record;
use crate::request::Upload;
use crate::{request, socket, tunnel};

pub(super) async fn serve(session: Rc<Session>, mut io: ClientIo) {
    let is_title_case = Cell::new(true);
    let observed = InspectReader::new(&mut io, |read| {
        session.note_input();
        is_title_case.update(|so_far| so_far && spelling::is_title_case(read));
    });
    let service = service_fn(|mut request| {
        if is_title_case.get() {
            // Besides the spellings they hold hyper's own way to upgrade, which is not used.
            *request.extensions_mut() = Extensions::new();
        }
        // An `async` block around the future would hold it twice.
        request::handle(session.clone(), request).map(Ok::<_, Infallible>)
    });
    let mut connection = builder(&session).serve_connection(TokioIo::new(observed), service);

    let result = loop {
        match watch(&session, &mut connection).await {
            Event::Ended(result) => break result,
            // Closing an idle connection would race with the next request. Its answer says "close".
            Event::PhaseChanged => {}
            Event::NeverSpoke => return,
            Event::Idle => {
                Pin::new(&mut connection).graceful_shutdown();
                break (&mut connection).await;
            }
        }
    };

    let read_ahead = connection.into_parts().read_buf;
    if let Some(error) = result.as_ref().err().filter(|error| error.is_parse()) {
        record_refusal(&session, error);
    }
    if let Some(upgraded) = session.upgraded.take().filter(|_| result.is_ok()) {
        let (backend, meter) = *upgraded;
        let _ = Box::pin(tunnel::join_upgraded(io, &read_ahead, backend, &meter)).await;
    } else if session.must_reset.get() {
        socket::abort_on_close(&io.socket().stream());
    } else if result.map_or_else(|error| error.is_parse(), |()| session.left_unread.get()) {
        io.socket().linger(session.limits()).await;
    }
}

/// hyper answers a head that it cannot read by itself.
fn record_refusal(session: &Rc<Session>, error: &hyper::Error) {
    let (status, cause) = match error.is_parse_too_large() {
        true => (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "the request head is too large"),
        false => (StatusCode::BAD_REQUEST, "the request is not valid HTTP"),
    };
    let record = Record::new(Busy::new(session.clone()), None, Upload::NONE);
    record.note_status(status);
    record.note_cause(cause);
    record.trail().inspect(|trail| trail.note_fault(error));
}

fn builder(session: &Session) -> Builder {
    let limits = session.limits();
    let mut builder = Builder::new();
    builder
        .header_read_timeout(None)
        .max_header_size(limits.head_bytes as usize)
        .max_buf_size(limits.http1_buffer_bytes())
        .title_case_headers(true)
        .preserve_header_case(session.worker.shared.config.preserve_header_case);
    if let Some(fields) = limits.unusual_head_fields() {
        builder.max_headers(fields);
    }
    builder
}
