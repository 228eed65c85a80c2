//! A response body on its way to the client.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::response::Parts;
use http::{HeaderMap, Version};
use hyper::body::{Body, Frame, SizeHint};

use super::{Source, Stage};
use crate::client::Pull;
use crate::observe::Record;
use crate::stall::Stall;

pub(crate) struct Download {
    source: Source,
    stall: Stall,
    /// HTTP/1.0 may end a body by closing, so only a reset can show the client that it broke.
    unframed: bool,
    has_ended: bool,
    record: Record,
}

/// It hides the cause from hyper, which would pass a backend's HTTP/2 `NO_ERROR` on as if all were well.
#[derive(Debug, thiserror::Error)]
#[error("the body broke off")]
pub(crate) struct Broken;

/// On a response: for how long its route lets it be silent.
#[derive(Clone, Copy)]
pub(crate) struct IdleLimit(pub(crate) Duration);

impl Download {
    pub(super) fn new(record: Record, source: Source, head: &Parts, client: Version) -> Self {
        let usual = (!is_quiet_stream(&head.headers)).then_some(record.session().limits().body_timeout);
        let stall = Stall::new(head.extensions.get().map(|IdleLimit(limit)| *limit).or(usual));
        Self { source, stall, unframed: client == Version::HTTP_10, has_ended: false, record }
    }

    fn poll_source(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Broken>>> {
        let session = self.record.session();
        if let Poll::Ready(frame) = self.source.poll_frame(cx, session.buffer_share()) {
            self.stall.progress();
            return Poll::Ready(frame);
        }
        loop {
            ready!(self.stall.poll_expired(cx));
            // A backend may send its head at once and its body only after a long upload.
            if self.record.upload.progress_at().is_none_or(|at| Some(at.elapsed()) >= self.stall.limit) {
                return Poll::Ready(Some(Err(Broken)));
            }
            self.stall.progress();
        }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Broken;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Broken>>> {
        let frame = self.poll_source(cx);
        let session = self.record.session();
        session.last_pull.set(Some(if frame.is_ready() { Pull::Delivered } else { Pull::WaitsForBackend }));
        match &frame {
            Poll::Ready(Some(Ok(frame))) => match frame.data_ref() {
                Some(data) => self.record.note_sent(data.len()),
                None => self.has_ended = true,
            },
            Poll::Ready(Some(Err(Broken))) => {
                session.must_reset.update(|must| must || self.unframed);
                self.record.note_cause("the backend's response broke off or stalled");
            }
            Poll::Ready(None) => self.has_ended = true,
            Poll::Pending => {}
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if !self.has_ended && !self.source.is_end_stream() && self.source.size_hint().exact() != Some(0) {
            self.record.note_cause("the client left before the end of the response");
        }
    }
}

/// Whether the body is a stream of messages, with pauses of any length between them.
pub(crate) fn is_quiet_stream(headers: &HeaderMap) -> bool {
    let content_type = headers.get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
    [&b"application/grpc"[..], b"application/connect+", b"text/event-stream"]
        .iter()
        .any(|kind| content_type.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind)))
}
