//! Reaching an endpoint for a tunnel, which speaks no protocol of its own.

use std::io;
use std::net::{IpAddr, SocketAddr};

use ppp::v2;
use rsedge_table::Backend;

use super::attempts::Attempts;
use super::external::TunnelMark;
use super::peer::Peer;
use super::race::race;
use super::wire::Wire;
use super::{BackendIo, dial};
use crate::observe::Trail;
use crate::request::Answer;
use crate::worker::Worker;

/// The client's address, and the one that it connected to.
pub(crate) type Ends = (SocketAddr, SocketAddr);

/// `hello` is the ClientHello that is being passed through, if any. The mark that it earns must be held
/// for as long as the tunnel is open.
pub(crate) async fn open_tunnel<'a>(
    worker: &'a Worker,
    backend: &Backend,
    ends: Ends,
    hello: Option<&[u8]>,
    trail: Option<&Trail>,
) -> Result<(BackendIo, Option<TunnelMark<'a>>), Answer> {
    let balancer = worker.pool.balancer(backend);
    let first = balancer.pick(worker, &[], None).await?;
    let mark = hello.filter(|_| balancer.may_loop()).map(|hello| worker.shared.loops.mark_tunnel(hello)).transpose()?;
    let header = backend
        .proxy_protocol
        .map(|version| proxy_header(version, ends))
        .transpose()
        .map_err(|_| Answer::Unreachable)?;

    let patience = worker.limits().body_timeout;
    let open = async |peer: &Peer| {
        let stream = dial::connect(peer.key.address, patience, header.as_deref().unwrap_or_default()).await?;
        // With nothing but bytes to go by, this is the one sign of a loop.
        if balancer.may_loop()
            && hello.is_none()
            && stream.local_addr()?.ip() == peer.key.address.ip()
            && peer.key.address.port() == ends.1.port()
        {
            return Err(io::Error::other("it is this proxy's own address"));
        }
        dial::secure(peer, Wire::new(stream, patience), &[]).await
    };
    Ok((
        race(
            Attempts { worker, balancer: &balancer, trail, is_tunnel: true },
            first,
            &[],
            backend.timeouts.connect,
            open,
        )
        .await?
        .1,
        mark,
    ))
}

/// For UDP, where there is no connecting to tell a live endpoint by.
pub(crate) async fn pick_address(worker: &Worker, backend: &Backend) -> Result<SocketAddr, Answer> {
    Ok(worker.pool.balancer(backend).pick(worker, &[], None).await?.key.address)
}

pub(super) fn proxy_header(version: u8, (source, destination): Ends) -> io::Result<Vec<u8>> {
    // Both must be of one family.
    let is_ipv4 = source.ip().to_canonical().is_ipv4() && destination.ip().to_canonical().is_ipv4();
    let [source, destination] = [source, destination].map(|address| match address.ip() {
        IpAddr::V4(ip) if !is_ipv4 => SocketAddr::new(ip.to_ipv6_mapped().into(), address.port()),
        ip if is_ipv4 => SocketAddr::new(ip.to_canonical(), address.port()),
        _ => address,
    });
    match version {
        1 => Ok(ppp::v1::Addresses::from((source, destination)).to_string().into_bytes()),
        _ => v2::Builder::with_addresses(
            v2::Version::Two | v2::Command::Proxy,
            v2::Protocol::Stream,
            (source, destination),
        )
        .build(),
    }
}
