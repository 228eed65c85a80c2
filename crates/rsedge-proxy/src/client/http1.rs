//! Serves HTTP/1 to a client.

use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;

use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio_util::io::InspectReader;

use super::watchdog::{Event, watch};
use super::{ClientIo, Session};
use crate::{request, socket, tunnel};

pub(super) async fn serve(session: Rc<Session>, mut io: ClientIo) {
    let observed = InspectReader::new(&mut io, |_| session.note_input());
    let service = service_fn(|request| {
        let response = request::handle(session.clone(), request);
        async { Ok::<_, Infallible>(response.await) }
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
    if let Some(backend) = session.upgraded.take().filter(|_| result.is_ok()) {
        let _ = Box::pin(tunnel::join_upgraded(io, &read_ahead, *backend)).await;
    } else if session.must_reset.get() {
        socket::abort_on_close(io.socket().stream());
    } else if result.map_or_else(|error| error.is_parse(), |()| session.left_unread.get()) {
        io.socket().linger(session.limits()).await;
    }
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
