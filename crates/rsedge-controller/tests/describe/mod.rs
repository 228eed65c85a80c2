//! A table and its diagnostics as text, to compare and to review.

use rsedge_controller::{Builder, Store};
use rsedge_table::{Action, Backends, Choice, Endpoints, Handshake, Protocol, Tunnel, Upstream};

pub(crate) fn describe(builder: &Builder, store: &Store) -> String {
    let mut sites: Vec<_> = builder.table().sites().collect();
    sites.sort_by(|a, b| a.0.cmp(&b.0));

    let mut lines = Vec::new();
    for (host, site) in sites {
        for tunnel in site.tunnels() {
            let to = tunnel.backends.as_ref().map_or("closed".into(), backends);
            let Tunnel { transport, priority, conditions, guards, origin, .. } = &**tunnel;
            lines.push(format!("{host} {transport:?} {priority} if {conditions:?} {guards:?} -> {to} ({origin})"));
        }
        for offer in site.offers() {
            lines.push(format!("{host} certificate, own={} ({})", offer.own, offer.origin));
        }
        for route in site.routes() {
            let action = match &route.action {
                Action::Forward(to) => backends(to),
                other => format!("{other:?}"),
            };
            let (conditions, filters) = (
                route.conditions.iter().map(|c| format!(" if {c:?}")),
                route.filters.iter().map(|f| format!(" {f:?}")),
            );
            let handshake = (route.handshake != Handshake::Default).then(|| format!(" {:?}", route.handshake));
            let details: String = conditions.chain(handshake).chain(filters).collect();
            lines.push(format!("{host} {:?}{details} -> {action} ({})", route.path, route.origin));
        }
    }
    lines
        .extend(builder.diagnostics(store).iter().map(|diagnostic| format!("{:?}: {diagnostic}", diagnostic.severity)));
    lines.join("\n")
}

fn backends(all: &Backends) -> String {
    let choice = |(weight, choice): &(u32, Choice)| {
        let weight = if *weight == 1 { String::new() } else { format!("{weight} x ") };
        weight
            + &match choice {
                Choice::Group { backends: inner, .. } => format!("({})", backends(inner)),
                Choice::One(one) => match &one.protocol {
                    Protocol::Https(tls) => format!("Https({:?}) {}", tls.verify, upstream(&one.upstream)),
                    plain => format!("{plain:?} {}", upstream(&one.upstream)),
                },
            }
    };
    all.choices().iter().map(choice).collect::<Vec<_>>().join(" + ")
}

fn upstream(upstream: &Upstream) -> String {
    match &**upstream.endpoints() {
        Endpoints::Addresses(addresses) => format!("{addresses:?}"),
        Endpoints::External { host, port, .. } => format!("{host}:{port}"),
    }
}
