//! The real binary against real etcd and kube-apiserver. Each test has a network namespace of its own.

mod conformance;
mod custom_resources;
mod election;
mod faults;
mod installation;
mod network;
mod permissions;
mod status;
mod watching;

use rsedge_tests::Cluster;
use serde_json::{Value, json};

const VIP: &str = "192.0.2.1";
const PUBLISH_VIP: &str = "--publish-address=192.0.2.1";

async fn lease_holder(cluster: &Cluster) -> Option<String> {
    let lease = cluster.try_get("/apis/coordination.k8s.io/v1/namespaces/default/leases/rsedge").await?;
    lease["spec"]["holderIdentity"].as_str().map(str::to_owned)
}

fn load_balancer(entries: Value) -> Value {
    json!({"loadBalancer": {"ingress": entries}})
}
