//! Opens one connection to one endpoint, in the protocol that it speaks.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use rsedge_table::Protocol;
use rustls::pki_types::ServerName;
use socket2::SockRef;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::http1::Http1;
use super::http2::Http2;
use super::peer::{Connection, Needs, Peer};
use super::tls;
use super::wire::{BackendIo, Wire};
use crate::{Config, Limits, socket};

pub(crate) struct Dialer {
    http1: hyper::client::conn::http1::Builder,
    tls: TlsConnector,
    tls_http1: TlsConnector,
    limits: Limits,
}

impl Dialer {
    pub(crate) fn new(config: &Config) -> Result<Self, rustls::Error> {
        Ok(Self {
            http1: Http1::builder(config),
            tls: tls::connector(&[b"h2", b"http/1.1"])?,
            tls_http1: tls::connector(&[b"http/1.1"])?,
            limits: config.limits.clone(),
        })
    }

    pub(super) async fn open(&self, peer: &Peer, needs: Needs) -> io::Result<Connection> {
        let patience = self.limits.connect_timeout;
        let wire = Wire::new(connect(peer.key.address, patience).await?, patience);
        let (io, is_http2) = match peer.key.protocol {
            Protocol::Http1 => (BackendIo::Plain(wire.clone()), false),
            Protocol::H2c => (BackendIo::Plain(wire.clone()), !needs.http1),
            Protocol::Https => {
                let name = peer.key.name.as_ref().and_then(|name| ServerName::try_from(name.to_string()).ok());
                let connector = if needs.http1 { &self.tls_http1 } else { &self.tls };
                let stream = connector.connect(name.unwrap_or(peer.key.address.ip().into()), wire.clone()).await?;
                let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                (BackendIo::Tls(Box::new(stream)), is_http2)
            }
        };

        if !is_http2 {
            return Ok(Connection::Http1(Http1::handshake(&self.http1, io, wire).await.map_err(io::Error::other)?));
        }
        let (connection, stream) = Http2::handshake(io, &self.limits).await.map_err(io::Error::other)?;
        peer.share(connection);
        Ok(Connection::Http2(stream))
    }
}

pub(super) async fn connect(address: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    socket::set_patience(&SockRef::from(&stream), patience)?;
    Ok(stream)
}
