# These run against a second pair of proxies, with the settings that proxies.rs lists as CHANGED.

# References across namespaces, and ExternalName
- {ask: http://far-service.test/, both: {backend: three}}
- {ask: http://far-middleware.test/x, both: {backend: one, target: /far/x}}
- {ask: http://far-by-id.test/x, both: {backend: one, target: /far/x}}
- ask: http://external.test/
  both: {backend: three, host: external.test}
  differs: Loop marker
  traefik: {saw.cdn-loop: null}
  rsedge: {saw.cdn-loop: rsedge-...}
- ask: http://route-external.test/
  both: {backend: three}
  differs: Loop marker
  traefik: {saw.cdn-loop: null}
  rsedge: {saw.cdn-loop: rsedge-...}

# No verification of backends, unless a route names a ServersTransport
- {ask: http://secure.test/, both: {backend: two, sni: none}}
- {ask: http://secure-by-name.test/, both: {backend: two, sni: none}}
- {ask: http://wrong-name.test/, differs: Backend certificates, traefik: {status: 500}, rsedge: {status: 502}}

# A TCP route that speaks TLS to its backend
- {ask: https://reencrypted.test/, both: {backend: two, certificate: fallback, peer: anonymous}}

# The default TLSOption holds where no other is named
- {ask: https://site.test/, both: {backend: one}}
- {ask: https://site.test/, tls12: true, both: {status: closed}}
- {ask: https://terminated.test/, tls12: true, both: {status: closed}}
- {ask: https://dated.test/, tls12: true, both: {backend: one}}

# An entry point that redirects
- {ask: "http://site.test:8080/x?q=1", via: moved, both: {status: 301, got.location: "https://site.test/x?q=1"}}
- {ask: POST http://nobody.test/, via: moved, both: {status: 308, got.location: https://nobody.test/}}
- {ask: http://site.test/, via: moved-port, both: {status: 301, got.location: https://site.test:4443/}}
- ask: http://site.test/.well-known/acme-challenge/token
  via: moved
  differs: ACME challenges
  traefik: {status: 301}
  rsedge: {backend: one}

# An entry point's Middlewares come before a route's
- {ask: http://add-b.test/x, via: guarded, from: 10.0.1.70, both: {backend: one, target: /b/a/x}}
- {ask: http://site.test/, via: guarded, both: {status: 403}}
- {ask: http://nobody.test/, via: guarded, both: {status: 404}}
- {ask: http://site.test/x, both: {backend: one, target: /x}}

# Behind a trusted proxy
- ask: http://site.test/
  via: trusting
  with: {x-forwarded-for: 192.0.2.1, x-forwarded-proto: https, x-forwarded-host: public.test, x-real-ip: 192.0.2.1}
  both: {backend: one, saw.x-forwarded-for: "192.0.2.1, 127.0.0.1", saw.x-forwarded-host: public.test}
- {ask: http://to-https.test/, via: trusting, with: {x-forwarded-proto: https}, both: {backend: one}}
- {ask: http://allow-office.test/, via: trusting, with: {x-forwarded-for: 10.0.1.70}, both: {status: 403}}
- ask: http://allow-depth.test/
  via: trusting
  with: {x-forwarded-for: "192.0.2.1, 198.51.100.1", x-real-ip: 192.0.2.1}
  both: {backend: one}
- {ask: http://allow-depth.test/, via: trusting, with: {x-forwarded-for: 192.0.2.1}, both: {status: 403}}
- ask: http://allow-excluded.test/
  via: trusting
  with: {x-forwarded-for: "192.0.2.1, 198.51.100.1, 198.51.100.2", x-real-ip: 192.0.2.1}
  both: {backend: one}
- ask: http://allow-excluded.test/
  via: trusting
  with: {x-forwarded-for: "192.0.2.1, 203.0.113.1, 198.51.100.1"}
  both: {status: 403}
- ask: http://site.test/
  via: trusting
  with: {x-forwarded-for: 192.0.2.1}
  both: {backend: one}
  differs: X-Real-Ip
  traefik: {saw.x-real-ip: 127.0.0.1}
  rsedge: {saw.x-real-ip: 192.0.2.1}
