//! A server in one process, pinned to a core.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Context, Result};
use rsedge_tests::{Client, Wire, eventually, tool};
use tokio::process::Child;

/// The proxy has a core to itself. The client and the backend share the other.
pub(crate) const PROXY_CORE: &str = "0";
pub(crate) const LOAD_CORE: &str = "1";

/// It is killed when dropped.
pub(crate) struct Server {
    pub(crate) name: &'static str,
    pub(crate) address: SocketAddr,
    child: Child,
}

impl Server {
    /// Returns once it has a route for `bench.test`.
    pub(crate) async fn start(name: &'static str, core: &str, address: SocketAddr, command: &[String]) -> Result<Self> {
        let mut child = tool("taskset").args(["-c", core]).args(command).spawn()?;
        eventually(&format!("{name} serves"), async || {
            assert!(matches!(child.try_wait(), Ok(None)), "{name} has exited");
            let Ok(mut client) = Client::try_connect(address, Wire::Http1).await else { return false };
            client.get("bench.test/").await.status == 200
        })
        .await;
        Ok(Self { name, address, child })
    }

    /// Of all its threads.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let mut nanoseconds = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.child.id().context("it has exited")?))? {
            let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanoseconds))
    }
}

pub(crate) fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
