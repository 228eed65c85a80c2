//! The objects of a cluster that never holds still.

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use futures_util::StreamExt;
use rsedge_tests::{Backend, Identity, ingress, service};
use serde_json::Value;

/// Of the pods of each kind, the newest are endpoints. The rest have left, and finish what they have.
const READY: usize = 3;
const ALIVE: usize = 12;
const PASSING_ROUTES: u32 = 50;

pub(crate) struct World {
    generation: u32,
    identity: Identity,
    /// Newest first.
    plain: VecDeque<Backend>,
    tls: VecDeque<Backend>,
    /// Its tunnels last for the whole run, so it is never replaced.
    vault: Backend,
    sockets: Backend,
}

impl World {
    pub(crate) async fn new() -> Self {
        let sockets = Backend::tcp(async |stream| {
            if let Ok(socket) = tokio_tungstenite::accept_async(stream).await {
                let (sink, messages) = socket.split();
                let _ = messages.forward(sink).await;
            }
        });
        let (identity, vault) = (Identity::new(&["http.test"]), tls_backend().await);
        let mut world = Self {
            generation: 0,
            identity,
            plain: VecDeque::new(),
            tls: VecDeque::new(),
            vault,
            sockets: sockets.await,
        };
        world.change().await;
        world
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Replaces a certificate, an endpoint of each Service, and one of the passing routes.
    pub(crate) async fn change(&mut self) {
        self.generation += 1;
        self.identity = Identity::new(&["http.test"]);
        for (pods, new) in [(&mut self.plain, Backend::echo("plain").await), (&mut self.tls, tls_backend().await)] {
            pods.push_front(new);
            pods.truncate(ALIVE);
        }
    }

    pub(crate) fn objects(&self) -> Vec<Value> {
        let ready = |pods: &VecDeque<Backend>| pods.iter().take(READY).map(|pod| pod.address).collect::<Vec<_>>();
        // The busy routes move to a Service of a new name now and then.
        let plain = format!("plain-{}", self.generation / 4);
        let mut objects = vec![
            ingress("http")
                .tls(&["http.test"], "tls")
                .prefix("http.test/", &plain)
                .prefix("sockets.test/", "sockets")
                .build(),
            ingress("h2c").protocol("h2c").prefix("h2c.test/", &plain).build(),
            ingress("https").protocol("https").prefix("https.test/", "tls").build(),
            ingress("tunnel").passthrough().prefix("tunnel.test/", "vault").build(),
            service(&plain, &ready(&self.plain)),
            service("tls", &ready(&self.tls)),
            self.vault.service("vault"),
            self.sockets.service("sockets"),
            self.identity.secret("tls"),
        ];
        for number in self.generation..self.generation + PASSING_ROUTES {
            let routes = ingress(&format!("passing-{number}")).prefix(&format!("{number}.test/"), &plain);
            objects.push(routes.prefix(&format!("http.test/{number}"), &plain).build());
        }
        objects
    }
}

async fn tls_backend() -> Backend {
    Backend::echo_on(Ipv4Addr::LOCALHOST.into(), Some(Identity::new(&["pod"]).acceptor(&["h2", "http/1.1"])), "tls")
        .await
}
