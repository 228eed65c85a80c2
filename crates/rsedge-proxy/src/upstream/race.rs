//! Connects to some endpoint of an upstream. Nothing has been sent yet, so any request may move on.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until};

use super::attempts::Attempts;
use super::peer::Peer;
use crate::observe::Count;
use crate::request::Answer;
use crate::socket;

/// Starts with `first`, and adds another endpoint whenever one fails or none has answered for a
/// while. A slow attempt goes on meanwhile, since it may be the only one to succeed.
pub(super) async fn race<T>(
    account: Attempts<'_>,
    first: Rc<Peer>,
    excluded: &[SocketAddr],
    limit: Option<Duration>,
    open: impl AsyncFn(&Peer) -> io::Result<T>,
) -> Result<(Rc<Peer>, T), Answer> {
    let Attempts { worker, balancer, .. } = account;
    let failed = |peer: &Peer, cause: &dyn Display| {
        peer.note_failure(balancer.name(), cause);
        account.note_failure(Count::ConnectFailures, peer, Some(cause));
    };
    let limits = worker.limits();
    let deadline = Instant::now() + limit.unwrap_or(limits.connect_timeout);
    let attempt = async |peer: Rc<Peer>| {
        let mut opened = open(&peer).await;
        if opened.as_ref().is_err_and(socket::is_exhaustion) {
            worker.pool.close_all_idle();
            opened = open(&peer).await;
        }
        (peer, opened)
    };

    let mut tried = excluded.to_vec();
    let mut attempts = FuturesUnordered::new();
    let mut newest: Option<Rc<Peer>> = None;
    let mut next = Some(first);
    loop {
        if let Some(peer) = next.take() {
            account.note_attempt(&peer);
            tried.push(peer.key.address);
            newest = Some(peer.clone());
            attempts.push(attempt(peer));
        }
        tokio::select! {
            biased;
            finished = attempts.next() => match finished {
                None => return Err(Answer::Unreachable),
                Some((peer, Ok(opened))) => {
                    peer.note_success();
                    account.note_attempt(&peer);
                    return Ok((peer, opened));
                }
                Some((_, Err(error))) if socket::is_exhaustion(&error) => return Err(Answer::Exhausted),
                Some((peer, Err(error))) => failed(&peer, &error),
            },
            () = sleep_until(deadline.min(Instant::now() + limits.connect_stagger)) => {
                if let Some(peer) = newest.take() {
                    failed(&peer, &"it does not answer a connection attempt");
                }
                if Instant::now() >= deadline {
                    return Err(Answer::Silent);
                }
            }
        }
        next = balancer.pick(worker, &tried, None).await.ok().inspect(|_| account.note_retry());
    }
}
