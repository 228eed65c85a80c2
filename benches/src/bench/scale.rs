//! Memory, start-up and the delay of a change, with many objects or connections.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use rsedge_tests::{Backend, Client, Cluster, Lab, Rsedge, Wire, eventually, ingress};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::contenders::Stage;
use crate::handshakes::{connector, visit};
use crate::report::Report;
use crate::routes::fleet;
use crate::server::{PROXY_CORE, Server, resident_mib};
use crate::spread::Spread;

/// Memory is read this long after the last change, when the allocator has given back what it will.
const SETTLE: Duration = Duration::from_secs(6);
const IDLE_CONNECTIONS: usize = 5000;

pub(crate) async fn idle_connections(stage: &Stage, report: &mut Report) -> Result<()> {
    let (proxy, connector) = (stage.rsedge(&[], &[]).await?, connector(false)?);
    let open = |count| stream::repeat_with(|| visit(&connector, proxy.ports.tls)).take(count).buffer_unordered(16);
    let settled = async || {
        sleep(SETTLE).await;
        proxy.resident_mib()
    };
    drop(open(16).try_collect::<Vec<_>>().await?);
    let before = settled().await?;
    let connections: Vec<_> = open(IDLE_CONNECTIONS).try_collect().await?;
    let grown = settled().await? - before;
    drop(connections);
    let returned = 1.0 - (settled().await? - before) / grown;

    let each = grown * 1024.0 / IDLE_CONNECTIONS as f64;
    report.add("Memory for each of 5,000 idle TLS connections", format!("{each:.1} KiB"), "32 KiB", each <= 32.0);
    report.add(
        "How much of that is returned after they close",
        format!("{:.0}%", returned * 100.0),
        "90%",
        returned >= 0.9,
    );
    Ok(())
}

pub(crate) async fn growth(stage: &Stage, report: &mut Report) -> Result<()> {
    let measure = async |ingresses| {
        let (ports, command) = stage.rsedge_command(&fleet(ingresses, stage.backend.plain), &[])?;
        let (mut times, mut last) = (Vec::new(), None);
        for _ in 0..5 {
            if let Some(server) = last.take() {
                Server::stop(server).await?;
            }
            let server = last.insert(Server::start(PROXY_CORE, ports, &command).await?);
            times.push(server.cpu_time("")?.as_secs_f64());
        }
        sleep(SETTLE).await;
        anyhow::Ok((Spread::of(times).median, last.map_or(Ok(0.0), |server| server.resident_mib())?))
    };
    let (small, large) = (measure(5_000).await?, measure(50_000).await?);
    let figure = format!("{:.0} MiB, from {:.0} MiB", large.1, small.1);
    report.add("Memory with 50,000 Ingresses in a file, against 5,000", figure, "10 times", large.1 <= small.1 * 10.0);
    let figure = format!("{:.2} s, from {:.2} s", large.0, small.0);
    report.add("CPU time to start with them", figure, "10 times", large.0 <= small.0 * 10.0);
    Ok(())
}

/// On a thread of its own, which moves into the cluster's network namespace.
pub(crate) fn in_a_cluster(report: &mut Report) -> Result<()> {
    let run =
        || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(with_an_api_server(report));
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn with_an_api_server(report: &mut Report) -> Result<()> {
    let cluster = Cluster::start().await;
    let backend = Backend::echo_on(Lab::ip(1), None, "app").await;
    let first = ingress("first").prefix("first.test/", "app").build();
    cluster.apply(&[first.clone(), backend.service("app")]).await;
    let start = async || cluster.rsedge().args(&["--publish-address=192.0.2.1", "--workers=2"]).ready().await;
    let memory = async |rsedge: &Rsedge| {
        sleep(SETTLE).await;
        resident_mib(rsedge.pid().as_raw_pid().cast_unsigned())
    };

    let mut rsedge = start().await;
    rsedge.comes_to_answer("first.test/", "app").await;
    cluster.comes_to_publish(&first, &["192.0.2.1"]).await;
    let mib = memory(&rsedge).await?;
    report.add("Memory with one route", format!("{mib:.1} MiB"), "20 MiB", mib <= 20.0);
    rsedge.signal(rustix::process::Signal::INT);
    rsedge.exit().await;

    let secret = |number| {
        let metadata = json!({"namespace": "default", "name": format!("unrelated-{number}")});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"blob": "x".repeat(500_000)}})
    };
    let mut objects: Vec<_> = fleet(5000, backend.address).into_iter().chain((0..200).map(secret)).collect();
    objects.iter_mut().for_each(make_headless);
    stream::iter(objects.chunks(1)).for_each_concurrent(16, |object| cluster.apply(object)).await;
    let rsedge = start().await;
    eventually("every Ingress has its status", async || {
        sleep(Duration::from_secs(2)).await;
        let list = cluster.try_get("/apis/networking.k8s.io/v1/ingresses").await.unwrap_or_default();
        list["items"]
            .as_array()
            .is_some_and(|all| all.iter().all(|one| one["status"]["loadBalancer"]["ingress"].is_array()))
    })
    .await;

    let (mut client, mut delays) = (Client::connect(rsedge.web(), Wire::Http1).await, Vec::new());
    for number in 0..30 {
        let url = format!("new-{number}.test/");
        cluster.apply(&[ingress(&format!("new-{number}")).prefix(&url, "app").build()]).await;
        let replied = Instant::now();
        while client.get(&url).await.status != 200 {
            anyhow::ensure!(replied.elapsed() < SETTLE, "{url} is not served");
        }
        delays.push(replied.elapsed().as_secs_f64() * 1000.0);
        sleep(Duration::from_millis(100)).await;
    }
    let mib = memory(&rsedge).await?;
    report.add(
        "Memory with 5,000 Ingresses, 1,000 Services and 100 MB of Secrets",
        format!("{mib:.1} MiB"),
        "60 MiB",
        mib <= 60.0,
    );
    let delay = Spread::of(delays);
    report.add(
        "From the API's reply to a new route serving, at that size",
        format!("{delay} ms"),
        "25 ms",
        delay.median <= 25.0,
    );
    Ok(())
}

/// The cluster has too few addresses for a thousand Services.
fn make_headless(object: &mut Value) {
    if let Some(service) = object.get_mut(0) {
        service["spec"]["clusterIP"] = json!("None");
    }
}
