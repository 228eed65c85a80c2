//! The record of one request. However the request ends, dropping its record counts and logs it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use http::request::Parts;
use http::{HeaderMap, StatusCode};
use opentelemetry_sdk::trace::Span;
use rsedge_table::{Origin, Route, Unobserved, Upstream};
use tokio::time::Instant;

use super::series::Family;
use super::story::{Asked, Ending, Story};
use super::{Count, Meter, Observers, Trail, trace};
use crate::accept::Door;
use crate::client::{Busy, Session};
use crate::request::{Answer, Upload, forwarded};

/// What nginx and Traefik log for a request whose client left before there was a response.
const CLIENT_LEFT: u16 = 499;

pub(crate) struct Record {
    pub(crate) upload: Upload,
    busy: Busy,
    started: Instant,
    status: Cell<u16>,
    sent: Cell<u64>,
    /// Set once the request has a backend.
    meter: Cell<Option<Rc<Meter>>>,
    /// Set if it has a route, and perhaps no backend.
    route: Cell<Option<Arc<Origin>>>,
    detail: Option<Box<Detail>>,
}

struct Detail {
    story: RefCell<Story>,
    trail: Trail,
    span: RefCell<Option<Span>>,
    backend_asked: Cell<Instant>,
    unobserved: Cell<Unobserved>,
}

impl Record {
    /// `head` is `None` if it could not be read.
    pub(crate) fn new(busy: Busy, head: Option<&Parts>, upload: Upload) -> Self {
        let (session, started) = (busy.session(), Instant::now());
        let Observers { access_log, tracer } = &session.worker.shared.observers;
        let detail = (access_log.is_some() || tracer.is_some()).then(|| {
            let scheme = if session.is_tls() { "https" } else { "http" };
            let mut story = Story::new(session.peer, scheme, head.map(Asked::of).unwrap_or_default());
            story.client = head.map_or(story.client, |head| forwarded::client(session, &head.headers));
            let (story, backend_asked) = (story.into(), started.into());
            Box::new(Detail {
                story,
                trail: Trail::default(),
                span: RefCell::new(None),
                backend_asked,
                unobserved: Cell::default(),
            })
        });
        let (status, sent) = (Cell::new(CLIENT_LEFT), Cell::new(0));
        Self { upload, busy, started, status, sent, meter: Cell::new(None), route: Cell::new(None), detail }
    }

    pub(crate) fn session(&self) -> &Rc<Session> {
        self.busy.session()
    }

    /// `None` if nobody would read it.
    pub(crate) fn trail(&self) -> Option<&Trail> {
        self.detail.as_ref().map(|detail| &detail.trail)
    }

    /// With traces on, starts the request's span and names it in the headers that go on. Only the first call counts.
    pub(crate) fn start_span(&self, headers: &mut HeaderMap) {
        if let (Some(detail), Some(tracer)) = (&self.detail, &self.session().worker.shared.observers.tracer)
            && !detail.unobserved.get().traces
            && detail.span.borrow().is_none()
        {
            detail.span.replace(Some(trace::start(tracer, &mut detail.story.borrow_mut(), headers)));
        }
    }

    pub(crate) fn note_route(&self, route: &Route) {
        self.route.set((!route.unobserved.metrics).then(|| route.origin.clone()));
        self.tell_of(route);
    }

    /// The request is about to be sent there.
    pub(crate) fn note_backend(&self, route: &Route, backend: &Arc<Upstream>) {
        if !route.unobserved.metrics {
            self.meter.set(Some(self.find_meter(Some(&route.origin), Some(backend))));
        }
        self.tell_of(route);
        self.detail.as_ref().inspect(|detail| detail.backend_asked.set(Instant::now()));
        self.tell(|story| (story.backend, story.backend_answer, story.cause) = (Some(backend.clone()), None, None));
    }

    pub(crate) fn note_backend_answer(&self, status: StatusCode) {
        if let Some(detail) = &self.detail {
            detail.story.borrow_mut().backend_answer = Some((status.as_u16(), detail.backend_asked.get().elapsed()));
        }
    }

    /// The user that a guard has let in.
    pub(crate) fn note_user(&self, name: &str) {
        self.tell(|story| story.user = Some(name.into()));
    }

    /// rsedge answers by itself.
    pub(crate) fn note_answer(&self, answer: &Answer) {
        self.tell(|story| story.cause = answer.cause());
    }

    pub(crate) fn note_cause(&self, cause: &'static str) {
        self.tell(|story| story.cause = story.cause.or(Some(cause)));
    }

    pub(crate) fn note_status(&self, status: StatusCode) {
        self.status.set(status.as_u16());
    }

    pub(crate) fn note_sent(&self, bytes: usize) {
        self.sent.update(|sent| sent + bytes as u64);
    }

    /// Where the request counts, as far as it has come.
    pub(crate) fn meter(&self) -> Rc<Meter> {
        let meter = self.meter.take().unwrap_or_else(|| self.find_meter(self.route.take().as_ref(), None));
        self.meter.set(Some(meter.clone()));
        meter
    }

    fn find_meter(&self, route: Option<&Arc<Origin>>, backend: Option<&Arc<Upstream>>) -> Rc<Meter> {
        let session = self.session();
        session.worker.meters.get(Family::Requests, Door::EntryPoint(session.entry_point_index()), route, backend)
    }

    fn tell_of(&self, route: &Route) {
        self.detail.as_ref().inspect(|detail| detail.unobserved.set(route.unobserved));
        self.tell(|story| story.route = Some(route.origin.clone()));
    }

    fn tell(&self, edit: impl FnOnce(&mut Story)) {
        if let Some(detail) = &self.detail {
            edit(&mut detail.story.borrow_mut());
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let (session, meter) = (self.session(), self.meter());
        let ending = Ending {
            entry_point: &session.entry_point().name,
            status: self.status.get(),
            received: self.upload.received(),
            sent: self.sent.get(),
            duration: self.started.elapsed(),
        };
        meter.add_request(ending.status, ending.duration);
        meter.add(Count::Received, ending.received);
        meter.add(Count::Sent, ending.sent);

        let Some(detail) = &self.detail else { return };
        if ending.status == CLIENT_LEFT && detail.story.borrow().backend_answer.is_none() {
            self.note_cause("the client left before there was a response");
        }
        let story = detail.story.borrow();
        if let Some(log) = &session.worker.shared.observers.access_log
            && !detail.unobserved.get().access_log
        {
            log.write(&story, &detail.trail, &ending);
        }
        if let Some(span) = detail.span.take() {
            trace::end(span, &story, &detail.trail, &ending);
        }
    }
}
