# Passthrough: the client meets the pod's certificate, and no header is added.
- ask: https://passthrough.test/
  both: {backend: one, certificate: pod, sni: passthrough.test, saw.x-forwarded-for: null}
- {ask: https://passthrough.test/, identity: alice, http2: true, both: {backend: one, peer: certified, alpn: h2}}
- {ask: http://passthrough.test/, both: {status: 404}}
- {ask: https://db-1.test/, both: {backend: two, certificate: pod}}
- {ask: https://db-x.test/, both: {status: 404, certificate: fallback}}
- {ask: https://alpn.test/, http2: true, both: {backend: two}}
- {ask: https://alpn.test/, both: {backend: one}}
- {ask: https://by-client.test/, from: 10.0.1.70, both: {backend: three}}
- {ask: https://by-client.test/, both: {backend: one}}
- {ask: https://sni-b.test/, both: {backend: three}}
- {ask: https://sni-v2-b.test/, both: {backend: two}}
- {ask: https://sni-priority.test/, both: {backend: one}}
- {ask: https://proxy-v1.test/, from: 10.0.1.70, both: {backend: one, proxied: v1 10.0.1.70}}
- {ask: https://proxy-v2.test/, from: 10.0.1.70, both: {backend: one, proxied: v2 10.0.1.70}}
- {ask: https://tcp-native.test/, both: {backend: cluster-ip}}
- {ask: https://tcp-node-port.test/, both: {backend: node}}
- {ask: https://tcp-dead.test/, both: {status: closed}}

# An HTTPS route for the host comes first, then a TCP route for the name, then one for any name.
- {ask: https://site.test/, both: {backend: one, certificate: site}}
- {ask: https://stored.test/, via: tcp-tls, both: {backend: one, certificate: stored}}
- {ask: https://named.test/, via: tcp-tls, both: {backend: two, certificate: pod}}
- {ask: https://nobody.test/, via: tcp-tls, both: {backend: three, certificate: pod}}
- {ask: https://site.test/, via: tcp-tls, both: {backend: three, certificate: pod}} # Its Ingress is plain HTTP here
- {ask: http://site.test/, via: tcp-tls, both: {backend: one, saw.x-forwarded-proto: http}}

# Termination
- {ask: https://terminated.test/, both: {backend: two, certificate: route, sni: null, saw.x-forwarded-for: null}}
- {ask: https://terminated.test/, http2: true, both: {backend: two, alpn: h2, protocol: HTTP/2.0}}
- ask: https://terminated.test/
  alpn: mqtt
  differs: Other ALPN protocols
  traefik: {status: closed}
  rsedge: {backend: two, alpn: null}
- {ask: https://tcp-mutual.test/, identity: alice, both: {backend: two, certificate: fallback}}
- {ask: https://tcp-mutual.test/, both: {status: closed}}

# Plain TCP
- {ask: tcp://tcp-greeter, both: {backend: greeter}}
- {ask: http://paths.test/foo/bar, via: tcp, both: {backend: one, saw.x-forwarded-for: null}}
- {ask: POST http://nobody.test/, via: tcp, from: 10.0.1.200, upload: 300000, both: {backend: two, upload: 300000}}
- {ask: http://nobody.test/, via: tcp-weighted, times: 6, both: {tally: one=4 two=2}}

# MiddlewareTCP
- {ask: https://tcp-allowed.test/, from: 10.0.1.70, both: {backend: one}}
- {ask: https://tcp-allowed.test/, both: {status: closed}}
- {ask: https://tcp-white.test/, from: 10.0.1.70, both: {backend: one}}
- {ask: https://tcp-white.test/, from: 10.0.1.71, both: {status: closed}}
- {ask: http://nobody.test/, via: tcp-limited, from: 10.0.1.70, holding: 1, both: {backend: one}}
- {ask: http://nobody.test/, via: tcp-limited, holding: 2, both: {status: closed}}
- {ask: https://tcp-no-guard.test/, differs: Closed routes, traefik: {status: 404}, rsedge: {status: closed}}

# UDP
- {ask: udp://udp, both: {backend: one, upload: 1}}
- {ask: udp://udp, upload: 9000, both: {backend: one, upload: 9000}}
- {ask: udp://udp-weighted, times: 6, both: {tally: one=4 two=2}}
- {ask: udp://udp-native, both: {backend: cluster-ip}}
- {ask: udp://udp-unused, both: {status: closed}}
