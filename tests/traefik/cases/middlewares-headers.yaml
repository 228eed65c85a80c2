# Custom headers
- ask: http://custom.test/
  with: {x-added: mine, x-removed: mine, reply-with-x-powered-by: PHP, reply-with-x-answer: theirs}
  both:
    backend: one
    saw.x-added: one
    saw.x-removed: null
    saw.x-forwarded-proto: https
    got.x-answer: two
    got.x-powered-by: null
- {ask: http://custom-host.test/, both: {backend: one, host: inner.test}}
- {ask: https://headers-then-guard.test/, both: {status: 401, got.x-answer: two, got.x-frame-options: DENY}}
- {ask: http://headers-dead.test/, both: {status: 502, got.x-answer: two}}

# Security headers
- ask: https://secure-headers.test/
  both:
    backend: one
    got.strict-transport-security: max-age=31536000; includeSubDomains; preload
    got.x-frame-options: DENY
    got.x-content-type-options: nosniff
    got.x-xss-protection: 1; mode=block
    got.content-security-policy: default-src 'self'
    got.referrer-policy: same-origin
    got.permissions-policy: camera=()
- {ask: http://secure-headers.test/, both: {backend: one, got.strict-transport-security: null}}
- ask: http://secure-headers.test/
  with: {reply-with-x-frame-options: SAMEORIGIN}
  both: {backend: one, got.x-frame-options: DENY}
- ask: http://forced-headers.test/
  both: {backend: one, got.strict-transport-security: max-age=60, got.x-frame-options: SAMEORIGIN}
- ask: http://proxy-headers.test/
  with: {x-secure: "on"}
  both: {backend: one, got.strict-transport-security: max-age=60}
- {ask: https://development.test/, both: {backend: one, got.strict-transport-security: null}}
- {ask: http://allowed-hosts.test/, both: {status: 500}}
- {ask: http://allowed-hosts.test/, with: {x-public-host: public.test}, both: {backend: one}}

# CORS
- ask: http://cors.test/
  with: {origin: https://app.test}
  both: {backend: one, got.access-control-allow-origin: https://app.test, got.vary: Origin}
- ask: http://cors.test/
  with: {origin: https://pr-1.preview.test, reply-with-vary: Cookie}
  both: {backend: one, got.access-control-allow-origin: https://pr-1.preview.test}
- ask: http://cors.test/
  with: {origin: https://else.test}
  both: {backend: one, got.access-control-allow-origin: null}
- ask: OPTIONS http://cors.test/
  with: {origin: https://app.test, access-control-request-method: PUT}
  both: {status: 200, backend: null, got.access-control-allow-methods: "GET,PUT", got.access-control-max-age: 100}
- ask: OPTIONS http://cors.test/
  with: {origin: https://else.test, access-control-request-method: PUT}
  both: {status: 200, backend: null, got.access-control-allow-origin: null}
- {ask: OPTIONS http://cors.test/, with: {origin: https://app.test}, both: {backend: one}}
- {ask: http://cors-any.test/, both: {backend: one, got.access-control-allow-origin: "*"}}
