//! CPU time per request of rsedge, nginx, HAProxy and Traefik, in one run. See `docs/performance.md`.

mod contenders;
mod server;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use rsedge_tests::{get, run, tool};

use crate::server::{LOAD_CORE, Server};

/// The most that rsedge may cost, as a share of the better of nginx and HAProxy, and of Traefik.
const TARGETS: [(&str, &[&str], f64); 2] =
    [("the better of nginx and HAProxy", &["nginx", "HAProxy"], 1.15), ("Traefik", &["Traefik"], 0.25)];

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Flags {
    /// Each proxy runs once in each round
    #[arg(long, default_value = "15", value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The length of one run
    #[arg(long, default_value = "2")]
    seconds: u16,
    /// Further flags for `rsedge run`
    #[arg(last = true)]
    rsedge: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let flags = Flags::parse();
    let folder = tempfile::tempdir()?;
    let backend = contenders::backend(folder.path()).await?;
    let proxies = contenders::all(folder.path(), backend.address, &flags.rsedge).await?;
    for proxy in &proxies {
        let reply = get(proxy.address, "bench.test/").await;
        ensure!((reply.status, reply.body.len()) == (200, contenders::BODY_BYTES), "{} answers {reply:?}", proxy.name);
        measure(proxy, 1).await?;
    }

    // Interleaved and rotated, so that the machine's changes of mood fall on all alike.
    let mut costs = vec![Vec::new(); proxies.len()];
    for round in 0..usize::from(flags.rounds) {
        for index in (0..proxies.len()).map(|index| (index + round) % proxies.len()) {
            costs[index].push(measure(&proxies[index], flags.seconds).await?);
        }
    }

    println!("\nCPU time per request in µs, HTTP/1.1, median (lowest to highest) of {} rounds", flags.rounds);
    for (proxy, costs) in proxies.iter().zip(&costs) {
        println!("  {:<8} {}", proxy.name, Spread::of(costs.clone()));
    }
    let costs_of =
        |name: &str| proxies.iter().zip(&costs).find(|(proxy, _)| proxy.name == name).map(|(_, costs)| costs);
    let ours = costs_of("rsedge").context("rsedge did not run")?;
    let mut all_met = true;
    for (label, peers, target) in TARGETS {
        let ratios = |peer: &Vec<f64>| Spread::of(ours.iter().zip(peer).map(|(ours, theirs)| ours / theirs).collect());
        let worst =
            peers.iter().filter_map(|name| costs_of(name)).map(ratios).max_by(|a, b| a.median.total_cmp(&b.median));
        let ratio = worst.context("no peer ran")?;
        all_met &= ratio.median <= target;
        println!("rsedge / {label}: {ratio}; the target is {target:.2}");
    }
    ensure!(all_met, "a target was missed");
    Ok(())
}

/// Microseconds of the proxy's CPU time, user and system, for each request.
async fn measure(proxy: &Server, seconds: u16) -> Result<f64> {
    let before = proxy.cpu_time()?;
    let mut wrk = tool("taskset");
    wrk.args([
        "-c",
        LOAD_CORE,
        "wrk",
        "-t1",
        "-c64",
        "-H",
        "Host: bench.test",
        &format!("-d{seconds}s"),
        &format!("http://{}/", proxy.address),
    ]);
    let report = run(&mut wrk).await;
    let spent: Duration = proxy.cpu_time()? - before;

    ensure!(
        !report.contains("Non-2xx") && !report.contains("Socket errors"),
        "a request to {} failed, which voids the run:\n{report}",
        proxy.name
    );
    let count = report.lines().find_map(|line| line.trim().split_once(" requests in ")?.0.parse::<f64>().ok());
    Ok(spent.as_secs_f64() * 1e6
        / count.filter(|count| *count > 0.0).with_context(|| format!("wrk counted no request:\n{report}"))?)
}

struct Spread {
    median: f64,
    lowest: f64,
    highest: f64,
}

impl Spread {
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self {
            median: f64::midpoint(values[last / 2], values[last.div_ceil(2)]),
            lowest: values[0],
            highest: values[last],
        }
    }
}

impl std::fmt::Display for Spread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} ({:.2} to {:.2})", self.median, self.lowest, self.highest)
    }
}
