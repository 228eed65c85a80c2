//! The PROXY header and `X-Forwarded-For`, which between them say who the client is.

use rsedge_proxy::parsers::{Parsed, client_address, proxy_header};

pub(super) fn check(bytes: &[u8]) {
    let whole = proxy_header::parse(bytes);
    let early = proxy_header::parse(&bytes[..bytes.len() / 2]);
    assert!(early == Parsed::Incomplete || early == whole);
    if let Parsed::Complete(header) = whole {
        assert!(header.len <= bytes.len());
    }

    let trusted = ["10.0.0.0/8".parse().unwrap()];
    let (proxy, client) = ([10, 0, 0, 1].into(), [192, 0, 2, 7].into());
    client_address(proxy, &[bytes], &trusted);
    // Nothing that a client writes gets past its own address.
    assert_eq!(client_address(proxy, &[bytes, b"192.0.2.7"], &trusted), client);
    assert_eq!(client_address(client, &[bytes], &trusted), client);
}
