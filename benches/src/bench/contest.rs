//! One kind of work, done by all four proxies in turn.

use anyhow::{Result, bail};

use crate::contenders::{NAMES, Stage};
use crate::load::{CONNECTIONS, Load};
use crate::spread::{Spread, interleave};
use crate::{Flags, Part, handshakes};

const TRAEFIK: usize = 3;

pub(crate) struct Contest {
    pub(crate) work: &'static str,
    /// In the order of [`NAMES`].
    pub(crate) medians: Vec<f64>,
    /// Against the peer that rsedge does worst against.
    pub(crate) to_best: Spread,
    pub(crate) to_traefik: Spread,
    /// The most that each of those two may be.
    pub(crate) targets: (f64, Option<f64>),
}

impl Contest {
    pub(crate) fn is_met(&self) -> bool {
        self.to_best.median <= self.targets.0 && self.targets.1.is_none_or(|most| self.to_traefik.median <= most)
    }
}

pub(crate) async fn hold(part: Part, stage: &Stage, flags: &Flags) -> Result<Contest> {
    let (work, targets) = match part {
        Part::Http1 => ("HTTP/1.1, µs per request", (1.0, Some(0.25))),
        Part::Http1Tls => ("HTTP/1.1 over TLS, µs per request", (1.0, Some(0.25))),
        Part::Http2Tls => ("HTTP/2 over TLS, µs per request", (1.0, Some(0.25))),
        Part::Latency => ("p99 latency at a fixed rate, µs", (1.0, None)),
        Part::FullHandshake => ("New TLS connection, µs", (1.0, None)),
        Part::ResumedHandshake => ("Resumed TLS connection, µs", (1.0, None)),
        Part::Download => ("1 MiB responses, ms per GiB", (1.1, None)),
        Part::Passthrough => ("SNI passthrough, ms per GiB", (1.1, None)),
        _ => bail!("that is no work for four proxies"),
    };
    let proxies = stage.proxies().await?;
    let load = Load { stage, seconds: flags.seconds, connections: CONNECTIONS };
    let mut fixed_rate = 0.0;
    if part == Part::Latency {
        let most = async |_| Ok(load.wrk("http", proxies[TRAEFIK].ports.plain, "/", &[]).await?.requests);
        fixed_rate = Spread::of(interleave(1, 3, most).await?.concat()).median / f64::from(flags.seconds) / 2.0;
    }

    let results = interleave(NAMES.len(), flags.rounds, async |index| {
        let (proxy, ports) = (&proxies[index], proxies[index].ports);
        if part == Part::Latency {
            return load.p99(ports.plain, fixed_rate).await;
        }
        let units = async {
            Ok(match part {
                Part::Http1 => load.wrk("http", ports.plain, "/", &[]).await?.requests,
                Part::Http1Tls => load.wrk("https", ports.tls, "/", &[]).await?.requests,
                Part::Http2Tls => load.http2(ports.tls).await?,
                Part::Download => load.wrk("http", ports.plain, "/large", &[]).await?.gib * 1000.0,
                Part::Passthrough => load.wrk("https", ports.tunnel, "/large", &[]).await?.gib * 1000.0,
                _ => handshakes::churn(ports.tls, part == Part::ResumedHandshake, flags.seconds).await?,
            })
        };
        proxy.cost_of(units).await
    })
    .await?;

    let ratio = |peer: usize| Spread::of_ratios(&results[0], &results[peer]);
    let to_best = (1..TRAEFIK).map(ratio).fold(ratio(TRAEFIK), |a, b| if b.median > a.median { b } else { a });
    let medians = results.iter().map(|values| Spread::of(values.iter().copied()).median).collect();
    Ok(Contest { work, medians, to_best, to_traefik: ratio(TRAEFIK), targets })
}
