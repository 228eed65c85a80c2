//! Steady keep-alive load that never retries, so that every lost request shows.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::{Client, Reply, Wire, eventually, full, request};

/// Leaves the processor to the cluster and to other tests.
const PAUSE: Duration = Duration::from_millis(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(25);

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Answers of 200, by [`Reply::outcome`].
    pub served: BTreeMap<String, u64>,
    pub failures: Vec<String>,
}

impl Tally {
    pub fn total(&self) -> u64 {
        self.served.values().sum()
    }
}

pub struct Load {
    tally: Arc<Mutex<Tally>>,
    stop: watch::Sender<bool>,
    clients: JoinSet<()>,
}

impl Load {
    /// Two HTTP/1.1 clients and two of HTTP/2 without TLS, which send GET and POST in turn.
    pub fn start(address: SocketAddr, url: &str) -> Self {
        let mut load = Self::idle();
        load.add(4, address, &[Wire::Http1, Wire::H2c], &["GET", "POST"], url);
        load
    }

    pub fn idle() -> Self {
        Self { tally: Arc::default(), stop: watch::Sender::new(false), clients: JoinSet::new() }
    }

    /// Adds `count` clients, which take the wires in turn.
    pub fn add(&mut self, count: usize, address: SocketAddr, wires: &[Wire], methods: &'static [&str], url: &str) {
        for &wire in wires.iter().cycle().take(count) {
            let (tally, stop, url) = (self.tally.clone(), self.stop.subscribe(), url.to_owned());
            self.clients.spawn(async move {
                let mut client = None;
                for method in methods.iter().cycle().take_while(|_| !*stop.borrow()) {
                    let result =
                        tokio::time::timeout(REQUEST_TIMEOUT, once(&mut client, address, wire, method, &url)).await;
                    match result.unwrap_or_else(|_| Err("timed out".into())) {
                        Ok(outcome) => *tally.lock().unwrap().served.entry(outcome).or_default() += 1,
                        Err(failure) => {
                            tally.lock().unwrap().failures.push(format!("{wire:?} {method} {url}: {failure}"))
                        }
                    }
                    tokio::time::sleep(PAUSE).await;
                }
            });
        }
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().unwrap().clone()
    }

    /// Waits until this many more requests have been served.
    pub async fn serves(&self, requests: u64) {
        let goal = self.tally().total() + requests;
        eventually("the load is served", async || self.tally().total() >= goal).await;
    }

    pub async fn stop(self) -> Tally {
        self.stop.send_replace(true);
        self.clients.join_all().await;
        self.tally.lock().unwrap().clone()
    }

    pub async fn stop_without_failure(self) -> Tally {
        let tally = self.stop().await;
        let first = &tally.failures[..tally.failures.len().min(10)];
        assert!(first.is_empty(), "{} of {} requests failed: {first:#?}", tally.failures.len(), tally.total());
        assert!(tally.total() > 0, "no request was sent");
        tally
    }
}

/// Reconnects only when told to, by `Connection: close` or GOAWAY.
async fn once(
    slot: &mut Option<Client>,
    address: SocketAddr,
    wire: Wire,
    method: &str,
    url: &str,
) -> Result<String, String> {
    loop {
        let is_new = slot.is_none();
        let mut client = match slot.take() {
            Some(client) => client,
            None => Client::try_connect(address, wire).await.map_err(|error| format!("connecting: {error:?}"))?,
        };
        let body = if method == "GET" { "" } else { "an order" };
        let reply = match client.open(request(method, url).body(full(body)).unwrap()).await {
            Ok(response) => Reply::read(response).await.map_err(|error| format!("reading: {error:?}"))?,
            Err(error) if !is_new && matches!(wire, Wire::H2c | Wire::Http2Tls(_)) && was_never_sent(&error) => {
                continue;
            }
            Err(error) => return Err(format!("{error:?}")),
        };
        if reply.header("connection") != Some("close") {
            *slot = Some(client);
        }
        return if reply.status == 200 {
            Ok(reply.outcome())
        } else {
            Err(format!("{} {}", reply.status, reply.text()))
        };
    }
}

fn was_never_sent(error: &hyper::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<h2::Error>());
    error.is_canceled() || cause.is_some_and(|cause| cause.is_go_away() && cause.reason() == Some(h2::Reason::NO_ERROR))
}
