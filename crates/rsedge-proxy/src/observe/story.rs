//! All that the access log and a trace say of one request or tunnel.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::header::{HOST, REFERER, USER_AGENT};
use http::request::Parts;
use http::{HeaderValue, Method, Uri, Version};
use opentelemetry::trace::SpanContext;
use rsedge_table::{Origin, Upstream};

pub(super) struct Story {
    pub(super) started: SystemTime,
    pub(super) peer: SocketAddr,
    /// The peer, or whom a trusted proxy speaks for.
    pub(super) client: IpAddr,
    pub(super) scheme: &'static str,
    pub(super) asked: Asked,
    pub(super) route: Option<Arc<Origin>>,
    pub(super) backend: Option<Arc<Upstream>>,
    /// The backend's own status, and how long its head took.
    pub(super) backend_answer: Option<(u16, Duration)>,
    pub(super) user: Option<String>,
    /// Why rsedge answered by itself, or why the response did not end well.
    pub(super) cause: Option<&'static str>,
    pub(super) span: Option<SpanContext>,
}

impl Story {
    pub(super) fn new(peer: SocketAddr, scheme: &'static str, asked: Asked) -> Self {
        Self {
            started: SystemTime::now(),
            peer,
            client: peer.ip(),
            scheme,
            asked,
            route: None,
            backend: None,
            backend_answer: None,
            user: None,
            cause: None,
            span: None,
        }
    }

    /// The cause, with what the last attempt at a backend had to say.
    pub(super) fn error(&self, trail: &Trail) -> Option<String> {
        let cause = self.cause?;
        Some(trail.fault.borrow().as_ref().map_or_else(|| cause.into(), |fault| format!("{cause}: {fault}")))
    }
}

/// What the client sent, before anything rewrote it. A tunnel or an unreadable head leaves most of it empty.
#[derive(Default)]
pub(super) struct Asked {
    pub(super) method: Option<Method>,
    pub(super) protocol: &'static str,
    pub(super) uri: Option<Uri>,
    pub(super) host: Option<HeaderValue>,
    pub(super) user_agent: Option<HeaderValue>,
    pub(super) referer: Option<HeaderValue>,
}

impl Asked {
    pub(super) fn of(head: &Parts) -> Self {
        let header = |name| head.headers.get(name).cloned();
        Self {
            method: Some(head.method.clone()),
            protocol: match head.version {
                Version::HTTP_2 => "HTTP/2.0",
                Version::HTTP_11 => "HTTP/1.1",
                _ => "HTTP/1.0",
            },
            uri: Some(head.uri.clone()),
            host: header(HOST).or_else(|| head.uri.authority()?.as_str().try_into().ok()),
            user_agent: header(USER_AGENT),
            referer: header(REFERER),
        }
    }

    /// The path and the query.
    pub(super) fn target(&self) -> Option<&str> {
        Some(self.uri.as_ref()?.path_and_query()?.as_str())
    }

    /// The host without its port, and the port.
    pub(super) fn host_and_port(&self) -> (Cow<'_, str>, Option<u16>) {
        let whole = self.host.as_ref().map_or(&[][..], HeaderValue::as_bytes);
        let split = str::from_utf8(whole).ok().and_then(|text| text.rsplit_once(':'));
        match split.and_then(|(host, port)| Some((host, port.parse().ok()?))) {
            Some((host, port)) => (host.into(), Some(port)),
            None => (String::from_utf8_lossy(whole), None),
        }
    }
}

pub(super) fn text(value: &Option<HeaderValue>) -> Option<Cow<'_, str>> {
    value.as_ref().map(|value| String::from_utf8_lossy(value.as_bytes()))
}

/// How it ended.
pub(super) struct Ending<'a> {
    pub(super) entry_point: &'a str,
    /// Zero for a tunnel.
    pub(super) status: u16,
    pub(super) received: u64,
    pub(super) sent: u64,
    pub(super) duration: Duration,
}

/// What came of the attempts to reach a backend.
#[derive(Default)]
pub(crate) struct Trail {
    /// The last that was tried, with its scheme.
    pub(super) endpoint: Cell<Option<(&'static str, SocketAddr)>>,
    pub(super) retries: Cell<u32>,
    fault: RefCell<Option<String>>,
}

impl Trail {
    pub(crate) fn note_attempt(&self, scheme: &'static str, endpoint: SocketAddr) {
        self.endpoint.set(Some((scheme, endpoint)));
        self.fault.take();
    }

    pub(crate) fn note_fault(&self, fault: &dyn Display) {
        self.fault.replace(Some(fault.to_string()));
    }

    pub(crate) fn note_retry(&self) {
        self.retries.update(|retries| retries + 1);
    }
}
