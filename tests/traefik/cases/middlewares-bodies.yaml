# compress
- ask: http://compress.test/
  with: {accept-encoding: gzip, reply-length: "5000"}
  both: {backend: one, got.content-encoding: gzip, got.vary: Accept-Encoding, body: 5000 bytes}
- ask: http://compress.test/
  with: {accept-encoding: br, reply-length: "5000"}
  both: {backend: one, got.content-encoding: br}
- ask: http://compress.test/
  with: {accept-encoding: "gzip;q=0.5, zstd", reply-length: "5000"}
  both: {backend: one, got.content-encoding: zstd}
- ask: http://compress.test/
  with: {accept-encoding: "br, gzip", reply-length: "5000"}
  both: {backend: one, got.content-encoding: gzip}
- ask: http://compress.test/
  with: {accept-encoding: "gzip, deflate, br, zstd", reply-length: "5000"}
  both: {backend: one}
  differs: Order of encodings
  traefik: {got.content-encoding: zstd, body: encoded}
  rsedge: {got.content-encoding: gzip, body: 5000 bytes}
- {ask: http://compress.test/, with: {reply-length: "5000"}, both: {backend: one, got.content-encoding: null}}
- {ask: http://compress.test/, with: {accept-encoding: gzip}, both: {backend: one, got.content-encoding: null}}
- ask: http://compress.test/
  with: {accept-encoding: gzip, reply-length: "5000", reply-with-content-encoding: br}
  both: {backend: one, got.content-encoding: br}
- ask: http://compress.test/
  with: {accept-encoding: gzip, reply-length: "5000", reply-with-content-type: application/grpc}
  both: {backend: one, got.content-encoding: null}
- ask: http://compress-options.test/
  with: {accept-encoding: "br, gzip", reply-length: "20"}
  both: {backend: one, got.content-encoding: gzip}
- ask: http://compress-options.test/
  with: {accept-encoding: gzip, reply-length: "20", reply-with-content-type: text/csv; charset=utf-8}
  both: {backend: one, got.content-encoding: null}
- ask: http://compress-included.test/
  with: {accept-encoding: "*", reply-length: "5000", reply-with-content-type: application/json}
  both: {backend: one, got.content-encoding: br}
- ask: http://compress-included.test/
  with: {accept-encoding: gzip, reply-length: "5000"}
  both: {backend: one, got.content-encoding: null}

# buffering
- {ask: POST http://buffer.test/, upload: 10, both: {backend: one, upload: 10}}
- {ask: POST http://buffer.test/, upload: 150000, both: {backend: one, upload: 150000}}
- ask: POST http://buffer.test/
  with: {transfer-encoding: chunked}
  upload: 5000
  both: {backend: one, saw.content-length: 5000}
- {ask: http://buffer.test/, with: {reply-length: "150000"}, both: {backend: one, body: 150000 bytes}}
- {ask: http://buffer.test/, with: {reply-length: "200001"}, both: {backend: one, status: 500}}
- ask: POST http://buffer-small.test/
  upload: 11
  both: {status: 413, backend: null}
  differs: Unread bodies
  traefik: {got.connection: null}
  rsedge: {got.connection: close}
- ask: http://buffer-retry.test/
  with: {reply-status: "503"}
  both: {status: 503}
  differs: Retries by buffering
  traefik: {backend: one}
  rsedge: {backend: one one one}
- {ask: PUT http://buffer-retry.test/, with: {reply-status: "503"}, upload: 5, both: {backend: one one one}}
- ask: POST http://buffer-retry.test/
  with: {reply-status: "503"}
  upload: 5
  both: {status: 503}
  differs: Retries by buffering
  traefik: {backend: one one one}
  rsedge: {backend: one}

# errors
- {ask: http://errors.test/, both: {backend: one, body: hello}}
- {ask: http://errors.test/, with: {reply-status: "403"}, both: {backend: one, status: 403}}
- ask: http://errors.test/x
  with: {reply-status: "404", reply-with-x-detail: internal}
  both: {backend: one pages, status: 404, target: /404.html, body: <p>sorry</p>, got.x-detail: null}
  differs: Requests of its own
  traefik: {saw.x-forwarded-for: null}
  rsedge: {saw.x-forwarded-for: 127.0.0.1}
- ask: POST http://errors.test/
  with: {reply-status: "503"}
  upload: 5
  both: {backend: one pages, status: 503, method: GET}
  differs: Requests of its own
  traefik: {saw.x-forwarded-for: null}
  rsedge: {saw.x-forwarded-for: 127.0.0.1}
- ask: http://errors-dead.test/
  both: {backend: pages, status: 502, target: /502.html}
  differs: Requests of its own
  traefik: {saw.x-forwarded-for: null}
  rsedge: {saw.x-forwarded-for: 127.0.0.1}
- ask: http://errors-rewritten.test/
  with: {reply-status: "418"}
  both: {status: 404, target: /404/418}
  differs: Requests of its own
  traefik: {saw.x-forwarded-for: null}
  rsedge: {saw.x-forwarded-for: 127.0.0.1}

# retry
- {ask: http://retry.test/, times: 4, both: {tally: one=4}}
- {ask: http://retry.test/, with: {reply-status: "503"}, both: {backend: one, status: 503}}
- {ask: http://retry-dead.test/, both: {status: 502}}
- {ask: http://retry-status.test/, with: {reply-status: "503"}, both: {backend: one one one, status: 503}}
- {ask: POST http://retry-status.test/, with: {reply-status: "503"}, upload: 5, both: {backend: one}}

# contentType
- ask: http://content-type.test/
  with: {reply-with-content-type: ""}
  both: {backend: one, got.content-type: text/plain; charset=utf-8}
- {ask: http://content-type.test/, both: {backend: one, got.content-type: text/plain}}
