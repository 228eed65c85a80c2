//! Runs a client connection under its deadlines. hyper's one timer cannot tell a slow head from an
//! idle connection, and HTTP/2 has none.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::session::Waiting;
use super::{Rewind, Session};
use crate::worker::{Phase, Worker};

/// While draining, a connection that has been quiet for this long is taken to have nothing on its way.
const DRAIN_QUIET: Duration = Duration::from_secs(1);

pub(super) enum Event {
    Ended(hyper::Result<()>),
    PhaseChanged,
    /// No request has come. An answer may still be on its way out, so close in an orderly way.
    Idle,
    /// Not one request has come.
    NeverSpoke,
}

/// Waits for a new connection's first byte. Browsers open some that they never use, and those must
/// not hold up a shutdown.
pub(super) async fn starts_to_speak(worker: &Worker, io: &Rewind) -> bool {
    let drained = async {
        while worker.phase.get() != Phase::Draining {
            worker.phase_changed.notified().await;
        }
        sleep(DRAIN_QUIET).await;
    };
    tokio::select! {
        biased;
        readable = io.input() => readable.is_ok(),
        () = drained => false,
    }
}

/// Polls the connection until something happens to it.
///
/// Requests never touch the timer. It fires at least once in the shortest limit, and is then set anew.
pub(super) async fn watch(
    session: &Session,
    connection: &mut (impl Future<Output = hyper::Result<()>> + Unpin),
) -> Event {
    let (started, phase) = (Instant::now(), session.worker.phase.get());
    let limits = session.limits();
    let quiet = if phase == Phase::Draining { DRAIN_QUIET.min(limits.idle_timeout) } else { limits.idle_timeout };
    let deadline = || match session.waiting()? {
        Waiting::FirstHead { until } if phase == Phase::Draining => Some(until.min(started + DRAIN_QUIET)),
        Waiting::FirstHead { until } => Some(until),
        Waiting::Idle { since } => Some(since + quiet),
        Waiting::Head { since } => Some(since + limits.head_timeout),
    };

    let mut timer = pin!(sleep_until(started));
    let mut phase_changed = pin!(session.worker.phase_changed.notified());
    let mut registered = false;
    poll_fn(|cx| {
        if let Poll::Ready(result) = Pin::new(&mut *connection).poll(cx) {
            return Poll::Ready(Event::Ended(result));
        }
        // This task's waker never changes, so one poll of the signal, which takes a lock, is enough.
        if session.worker.phase.get() != phase || (!registered && phase_changed.as_mut().poll(cx).is_ready()) {
            return Poll::Ready(Event::PhaseChanged);
        }
        while !std::mem::replace(&mut registered, true) || timer.is_elapsed() {
            let now = Instant::now();
            let next_look = now + quiet.min(limits.head_timeout);
            match (deadline(), session.waiting()) {
                (Some(at), Some(Waiting::FirstHead { .. })) if at <= now => return Poll::Ready(Event::NeverSpoke),
                (Some(at), _) if at <= now => return Poll::Ready(Event::Idle),
                (at, _) => timer.as_mut().reset(at.map_or(next_look, |at| at.min(next_look))),
            }
            let _ = pin!(tokio::task::coop::unconstrained(timer.as_mut())).poll(cx);
        }
        Poll::Pending
    })
    .await
}
