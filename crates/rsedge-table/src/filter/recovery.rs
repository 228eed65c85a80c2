//! Filters that act on a failure.

use std::ops::RangeInclusive;
use std::time::Duration;

use http::{HeaderName, StatusCode};

use super::Template;
use crate::Backends;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statuses(pub Vec<RangeInclusive<u16>>);

impl Statuses {
    /// A 101 is never among them: its connection has been handed over by then.
    pub fn contains(&self, status: StatusCode) -> bool {
        !status.is_informational() && self.0.iter().any(|range| range.contains(&status.as_u16()))
    }
}

/// Replaces a response, but for its status, with a page from another backend.
#[derive(Clone, Debug, PartialEq)]
pub struct ErrorPage {
    pub statuses: Statuses,
    /// The first that has the status changes it.
    pub rewrites: Vec<(Statuses, StatusCode)>,
    pub server: Backends,
    /// The page's path and query.
    pub target: Template,
    /// Which of the request's headers the server gets. `None` is all.
    pub request_headers: Option<Vec<HeaderName>>,
    /// More headers for the server, in place of the client's of the same names.
    pub derived_headers: Vec<(HeaderName, Template)>,
}

/// Runs what follows it again. A body that has been sent is there to repeat only after a buffer.
#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    /// The first one included.
    pub attempts: u32,
    /// Retry when no connection to the backend could be made.
    pub unreachable: bool,
    /// Retry when the backend did not answer in time.
    pub overdue: bool,
    pub statuses: Statuses,
    /// Retry a POST, PATCH or LOCK even though the backend may have acted on it.
    pub repeat_unsafe_methods: bool,
    /// The first pause. The later ones grow towards twice that.
    pub pause: Duration,
    /// No attempt starts later than this after the first.
    pub within: Option<Duration>,
}
