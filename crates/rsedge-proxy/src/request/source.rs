//! Where a response body comes from.

use std::future::poll_fn;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::Response;
use hyper::body::{Body, Frame, SizeHint};
use rsedge_table::filter::Buffer;

use super::Broken;
use super::spool::{Spool, SpoolError};
use crate::client::Session;
use crate::upstream::BackendBody;

pub(crate) type Reply = Response<Source>;

/// The next of a body, or `None` at its end.
pub(crate) type Piece = Option<Result<Frame<Bytes>, Broken>>;

/// A body that can be told how much to read at a time.
pub(crate) trait Stage {
    fn poll_frame(&mut self, cx: &mut Context<'_>, read_limit: usize) -> Poll<Piece>;

    fn is_end_stream(&self) -> bool;

    fn size_hint(&self) -> SizeHint;
}

pub(crate) enum Source {
    Text(Option<Bytes>),
    Backend(BackendBody),
    Filtered(Box<dyn Stage>),
}

impl Source {
    pub(crate) fn filtered(stage: impl Stage + 'static) -> Self {
        Self::Filtered(Box::new(stage))
    }

    /// Waits for as long as it takes.
    pub(crate) async fn next(&mut self, session: &Session) -> Piece {
        poll_fn(|cx| self.poll_frame(cx, session.buffer_share())).await
    }

    /// Reads all of the body, and so frees the backend.
    pub(crate) async fn buffer(&mut self, session: &Session, buffer: Buffer) -> Result<(), SpoolError> {
        let mut spool = Spool::new(session, buffer, self.size_hint().exact())?;
        spool.fill(async || self.next(session).await).await?;
        *self = Self::filtered(spool.finish().await?);
        Ok(())
    }
}

impl Stage for Source {
    fn poll_frame(&mut self, cx: &mut Context<'_>, read_limit: usize) -> Poll<Piece> {
        match self {
            Self::Text(text) => Poll::Ready(text.take().map(|text| Ok(Frame::data(text)))),
            Self::Backend(body) => body.poll_frame(cx, read_limit).map_err(|_| Broken),
            Self::Filtered(stage) => stage.poll_frame(cx, read_limit),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Text(text) => text.is_none(),
            Self::Backend(body) => body.incoming().is_end_stream(),
            Self::Filtered(stage) => stage.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Text(text) => SizeHint::with_exact(text.as_ref().map_or(0, |text| text.len() as u64)),
            Self::Backend(body) => body.incoming().size_hint(),
            Self::Filtered(stage) => stage.size_hint(),
        }
    }
}
