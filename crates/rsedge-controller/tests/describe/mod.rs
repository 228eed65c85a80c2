//! A table and its diagnostics as text, to compare and to review.

use rsedge_controller::{Builder, Store};
use rsedge_table::{Action, Endpoints, Upstream};

pub(crate) fn describe(builder: &Builder, store: &Store) -> String {
    let mut sites: Vec<_> = builder.table().sites().collect();
    sites.sort_by(|a, b| a.0.cmp(&b.0));

    let mut lines = Vec::new();
    for (host, site) in sites {
        for tunnel in site.tunnels() {
            lines.push(format!(
                "{host} tunnel -> {} ({})",
                tunnel.upstream.as_deref().map_or("closed".into(), upstream),
                tunnel.origin
            ));
        }
        for offer in site.offers() {
            lines.push(format!("{host} certificate, own={} ({})", offer.own, offer.origin));
        }
        for route in site.routes() {
            let action = match &route.action {
                Action::Forward(backends) => {
                    backends.iter().map(|to| format!("{:?} {}", to.protocol, upstream(&to.upstream))).collect()
                }
                other => format!("{other:?}"),
            };
            let (conditions, filters) = (
                route.conditions.iter().map(|c| format!(" if {c:?}")),
                route.filters.iter().map(|f| format!(" {f:?}")),
            );
            let details: String = conditions.chain(filters).collect();
            lines.push(format!("{host} {:?}{details} -> {action} ({})", route.path, route.origin));
        }
    }
    lines
        .extend(builder.diagnostics(store).iter().map(|diagnostic| format!("{:?}: {diagnostic}", diagnostic.severity)));
    lines.join("\n")
}

fn upstream(upstream: &Upstream) -> String {
    match &**upstream.endpoints() {
        Endpoints::Addresses(addresses) => format!("{addresses:?}"),
        Endpoints::External { host, port } => format!("{host}:{port}"),
    }
}
