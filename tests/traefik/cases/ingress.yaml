# Paths
- {ask: http://paths.test/foo, both: {backend: one, target: /foo, status: 200}}
- {ask: http://paths.test/foobar, both: {backend: one}}
- {ask: http://paths.test/foo/bar/baz, both: {backend: two}}
- {ask: http://paths.test/FOO, both: {status: 404}}
- {ask: http://paths.test/slash/, both: {backend: two}}
- {ask: http://paths.test/slash, both: {status: 404}}
- {ask: http://paths.test/exact, both: {backend: three}}
- {ask: http://paths.test/exact/, both: {status: 404}}
- {ask: http://paths.test/any.*thing, both: {backend: three}}
- {ask: http://paths.test/anything, both: {status: 404}}
- {ask: http://no-path.test/whatever, both: {backend: two}}

# The longer rule text wins, so a short Exact path loses to Prefix /, and a long path to no host at all.
- {ask: http://ranks.test/short, both: {backend: one}}
- {ask: http://ranks.test/long-enough, both: {backend: two}}
- {ask: http://ranks.test/on-any-host-with-a-long-path, both: {backend: three}}
- {ask: http://nobody.test/on-any-host-with-a-long-path, both: {backend: three}}

# Hosts
- {ask: http://PATHS.test:8080/foo, both: {backend: one, host: PATHS.test:8080, saw.x-forwarded-port: 8080}}
- {ask: http://paths.test./foo, both: {backend: one}}
- {ask: http://a.wild.test/, both: {backend: one}}
- {ask: http://named.wild.test/, both: {backend: two}}
- {ask: http://a.b.wild.test/, both: {status: 404}}
- {ask: http://wild.test/, both: {status: 404}}

# defaultBackend
- {ask: http://nobody.test/, via: fallback, both: {backend: three}}
- {ask: http://site.test/, via: fallback, both: {backend: one}}
- {ask: http://beside-rules.test/app, both: {backend: one}}
- {ask: http://beside-rules.test/, both: {status: 404}}

# Classes
- {ask: http://annotated-class.test/, both: {backend: one}}
- {ask: http://foreign-class.test/, both: {status: 404}}

# Certificates
- {ask: http://site.test/, both: {backend: one}}
- {ask: https://site.test/, both: {backend: one, certificate: site, saw.x-forwarded-proto: https}}
- {ask: https://a.wild.test/, both: {backend: one, certificate: wildcard}}
- {ask: https://paths.test/foo, both: {backend: one, certificate: fallback}}
- {ask: https://no-secret.test/, both: {backend: one, certificate: fallback}}

# Backends
- {ask: http://pair.test/, times: 6, both: {tally: one=3 two=3}}
- {ask: http://mixed.test/, times: 4, both: {tally: one=4}}
- {ask: http://dead.test/, both: {status: 502}}
- {ask: http://unready.test/, both: {status: 503}}
- {ask: http://leaving.test/, differs: Terminating endpoints, traefik: {status: 503}, rsedge: {backend: leaving}}
- {ask: http://no-service.test/, differs: Closed routes, traefik: {status: 404}, rsedge: {status: 503}}
- {ask: http://no-port.test/, differs: Closed routes, traefik: {status: 404}, rsedge: {status: 503}}
- {ask: http://external.test/, differs: Closed routes, traefik: {status: 404}, rsedge: {status: 503}}
- {ask: http://secure.test/, differs: Backend certificates, traefik: {status: 500}, rsedge: {status: 502}}
- ask: http://app-protocol.test/
  both: {backend: one}
  differs: appProtocol
  traefik: {protocol: HTTP/1.1}
  rsedge: {protocol: HTTP/2.0}

# Annotations on an Ingress
- {ask: http://entry-points.test/, both: {status: 404}}
- {ask: http://entry-points.test/, via: extra, both: {backend: one}}
- {ask: https://entry-points.test/, both: {backend: one}}
- {ask: http://half-known.test/, both: {backend: one}}
- {ask: https://half-known.test/, both: {status: 404}}
- {ask: http://unknown-entry-point.test/, both: {status: 404}}
- {ask: http://ordered.test/x, both: {backend: one, target: /far/a/x}}
- {ask: http://guarded.test/, both: {backend: one}}
- {ask: http://guarded.test/admin, differs: Closed routes, traefik: {backend: one}, rsedge: {status: 503}}
- {ask: http://from-file.test/, differs: Closed routes, traefik: {status: 404}, rsedge: {status: 503}}
- {ask: http://priority.test/long/path, both: {backend: two}}
- {ask: http://bad-priority.test/, differs: Closed routes, traefik: {status: 404}, rsedge: {status: 503}}
- {ask: https://tls-only.test/, both: {backend: one}}
- {ask: http://tls-only.test/, both: {status: 404}}
- {ask: https://resolver.test/, both: {backend: one, certificate: fallback}}
- {ask: https://annotated-option.test/, both: {backend: one}}
- {ask: https://annotated-option.test/, tls12: true, both: {status: closed}}
- {ask: http://observed.test/, both: {backend: one}}
- {ask: http://nginx.test/x, both: {backend: one, target: /x}}
- {ask: http://matcher.test/whole, both: {backend: one}}
- {ask: http://matcher.test/whole/more, both: {status: 404}}
- {ask: http://matcher.test/still-prefix/more, both: {backend: two}}
- {ask: http://matcher.test/api/id/42, both: {backend: three}}
- {ask: http://matcher.test/id/x, both: {status: 404}}
- {ask: http://syntax.test/user/7/posts, both: {backend: one}}
- {ask: http://syntax.test/user/me, both: {status: 404}}

# Annotations on a Service
- {ask: http://scheme-h2c.test/, both: {backend: one, protocol: HTTP/2.0, sni: null}}
- {ask: http://scheme-https.test/, both: {backend: one, sni: pod.internal}}
- {ask: http://scheme-http.test/, both: {backend: one, sni: null}}
- {ask: http://own-host.test/, both: {backend: one, host: 10.0.1.1:30080, saw.x-forwarded-host: own-host.test}}
- {ask: http://filtered.test/x, both: {backend: one, target: /a/x}}
- {ask: http://native.test/, both: {backend: cluster-ip}}
- {ask: http://node-port.test/, both: {backend: node}}
- ask: http://sticky.test/app
  sticky: true
  both:
    backends: 1
    got.set-cookie: pod; Domain=sticky.test; HttpOnly; Max-Age=60; Path=/app; SameSite=Strict; Secure
- {ask: http://sticky.test/app, with: {cookie: pod=stale}, sticky: true, both: {backends: 1, got.set-cookie: pod;...}}
- ask: http://sticky-plain.test/
  sticky: true
  both: {backends: 1}
  differs: Sticky cookies
  traefik: {got.set-cookie: _defec; Path=/, cookie-value: ...}
  rsedge: {got.set-cookie: _90eb9; Path=/, cookie-value: ...}
