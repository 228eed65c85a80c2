//! Load from wrk and h2load. Each returns how many requests it made, and fails if one of them failed.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use rsedge_tests::{run, tool};
use tokio::process::Command;

use crate::contenders::Stage;
use crate::server::LOAD_CORE;

pub(crate) const CONNECTIONS: u32 = 64;
const CIPHER: &str = "TLS_AES_128_GCM_SHA256";

pub(crate) struct Load<'a> {
    pub(crate) stage: &'a Stage,
    pub(crate) seconds: u16,
    pub(crate) connections: u32,
}

pub(crate) struct Done {
    pub(crate) requests: f64,
    pub(crate) gib: f64,
}

impl Load<'_> {
    /// HTTP/1.1, as fast as it goes.
    pub(crate) async fn wrk(&self, scheme: &str, address: SocketAddr, path: &str, flags: &[&str]) -> Result<Done> {
        let tls = format!(
            "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\nCiphersuites = {CIPHER}\nGroups = X25519\n"
        );
        let mut wrk = self.pinned("wrk");
        wrk.args(["-t1", "--timeout=10s", &format!("-d{}s", self.seconds), "-H", "Host: bench.test"]).args(flags);
        wrk.arg(format!("{scheme}://localhost:{}{path}", address.port()))
            .env("OPENSSL_CONF", self.stage.write("openssl.cnf", &tls)?);
        let report = run(&mut wrk).await;
        ensure!(
            !report.contains("Non-2xx") && !report.contains("Socket errors"),
            "a request failed, which voids the run:\n{report}"
        );

        // Such as `1200 requests in 1.00s, 1.17GB read`.
        let read = || {
            let (requests, rest) = report.lines().find_map(|line| line.trim().split_once(" requests in "))?;
            let size = rest.split_once(", ")?.1.strip_suffix("B read")?;
            let (number, unit) = size.split_at(size.len() - 1);
            let gib = number.parse::<f64>().ok()? / 1024_f64.powi("GMK".find(unit)? as i32);
            Some(Done { requests: requests.parse().ok()?, gib })
        };
        read().filter(|done| done.requests > 0.0).with_context(|| format!("wrk counted no request:\n{report}"))
    }

    /// HTTP/2 over TLS, with one request at a time on each connection.
    pub(crate) async fn http2(&self, address: SocketAddr) -> Result<f64> {
        self.h2load("https", address, &["--npn-list=h2", &format!("--tls13-ciphers={CIPHER}"), "--groups=X25519"]).await
    }

    /// The 99th percentile of HTTP/1.1 at a fixed rate, in microseconds.
    pub(crate) async fn p99(&self, address: SocketAddr, per_second: f64) -> Result<f64> {
        let log = self.stage.write("latencies", "")?;
        let rate = format!("--rps={}", per_second / f64::from(self.connections));
        let requests = self
            .h2load("http", address, &["--h1", &rate, "--warm-up-time=200ms", &format!("--log-file={log}")])
            .await?;
        let asked = per_second * f64::from(self.seconds);
        ensure!(requests > asked * 0.8, "only {requests} of {asked:.0} requests were made, which voids the run");
        let lines = std::fs::read_to_string(log)?;
        let mut times: Vec<u32> = lines.lines().filter_map(|line| line.split('\t').nth(2)?.parse().ok()).collect();
        times.sort_unstable();
        Ok((*times.get(times.len() * 99 / 100).context("h2load logged no request")?).into())
    }

    async fn h2load(&self, scheme: &str, address: SocketAddr, flags: &[&str]) -> Result<f64> {
        let mut h2load = self.pinned("h2load");
        h2load.args(flags).args([
            format!("-D{}", self.seconds),
            format!("--connect-to={address}"),
            format!("{scheme}://bench.test/"),
        ]);
        let report = run(&mut h2load).await;
        let is_clean = report.contains(" 0 failed, 0 errored, 0 timeout") && report.contains(" 0 3xx, 0 4xx, 0 5xx");
        ensure!(is_clean, "a request failed, which voids the run:\n{report}");
        let count = report.split(", ").find_map(|part| part.strip_suffix(" succeeded")?.parse().ok());
        count.filter(|count| *count > 0.0).with_context(|| format!("h2load counted no request:\n{report}"))
    }

    fn pinned(&self, program: &str) -> Command {
        let mut command = tool("taskset");
        command.args(["-c", &LOAD_CORE.to_string(), program, &format!("-c{}", self.connections)]);
        command
    }
}
