# addPrefix, stripPrefix, stripPrefixRegex
- {ask: "http://add-a.test/x%2Fy?q=1", both: {backend: one, target: "/a/x%2Fy?q=1"}}
- {ask: http://add-a.test/, both: {backend: one, target: /a/}}
- {ask: "http://strip.test/api/v1/x?q=1", both: {backend: one, target: "/x?q=1", saw.x-forwarded-prefix: /api/v1}}
- {ask: http://strip.test/api, both: {backend: one, target: /}}
- {ask: http://strip.test/apiary, both: {backend: one, target: /ary}}
- {ask: http://strip.test/slash/x, both: {backend: one, target: /x, saw.x-forwarded-prefix: /slash/}}
- {ask: http://strip.test/api/a%2Fb%20c, both: {backend: one, target: /a%2Fb%20c}}
- {ask: http://strip.test/other, both: {backend: one, target: /other, saw.x-forwarded-prefix: null}}
- {ask: http://strip.test/api../x, differs: Stripping into dots, traefik: {target: /x, backend: one}, rsedge: {status: 400}}
- {ask: http://strip-forced.test/api, both: {backend: one, target: /}}
- {ask: http://strip-regex.test/v2/users/7, both: {backend: one, target: /7, saw.x-forwarded-prefix: /v2/users}}
- {ask: http://strip-regex.test/x/v2/users/7, both: {backend: one, target: /x/v2/users/7}}

# replacePath, replacePathRegex
- {ask: "http://replace.test/old?q=1", both: {backend: one, target: "/new?q=1", saw.x-replaced-path: /old}}
- {ask: http://replace-regex.test/old/a/b/7, both: {backend: one, target: /new/7/a/b, saw.x-replaced-path: /old/a/b/7}}
- {ask: http://replace-regex.test/old/a%20b/7, both: {backend: one, target: /new/7/a%20b}}
- {ask: http://replace-regex.test/other, both: {backend: one, target: /other, saw.x-replaced-path: null}}

# redirectScheme, redirectRegex
- {ask: "http://to-https.test:8080/x?q=1", both: {status: 302, got.location: "https://to-https.test/x?q=1"}}
- {ask: POST http://to-https.test/, both: {status: 307}}
- {ask: HEAD http://to-https.test/, both: {status: 307}}
- {ask: https://to-https.test/, both: {backend: one}}
- {ask: http://to-https.test/, with: {x-forwarded-proto: https}, both: {status: 302}}
- {ask: http://to-https-port.test/x, both: {status: 301, got.location: https://to-https-port.test:4443/x}}
- {ask: PUT http://to-https-port.test/x, both: {status: 308}}
- {ask: https://to-https-port.test/x, both: {status: 301, got.location: https://to-https-port.test:4443/x}}
- {ask: "http://redirect.test/old/x?q=1", both: {status: 302, got.location: "https://new.test/x?q=1"}}
- {ask: POST https://redirect.test/old/x, both: {status: 307, got.location: https://new.test/x}}
- {ask: http://redirect.test/other, both: {backend: one}}
- ask: https://redirect-permanent.test/.well-known/caldav
  both: {status: 301, got.location: https://redirect-permanent.test/dav/cal}

# chain
- {ask: http://chain.test/api/x, both: {backend: one, target: /b/a/x}}
- {ask: http://chain-nested.test/api/x, from: 10.0.1.70, both: {backend: one, target: /b/a/x}}
- {ask: http://chain-nested.test/api/x, both: {status: 403}}
- {ask: http://chain-broken.test/, differs: Closed routes, traefik: {status: 404}, rsedge: {status: 503}}

# encodedCharacters
- {ask: http://encoded.test/a%2Fb, both: {backend: one, target: /a%2Fb}}
- {ask: http://encoded.test/a%3Bb, both: {status: 400}}
- {ask: http://encoded.test/a%25b, both: {status: 400}}
- {ask: "http://encoded.test/?q=%3B", both: {backend: one}}

# A plugin, which this Traefik has not loaded either
- {ask: http://plugin.test/, differs: Closed routes, traefik: {status: 404}, rsedge: {status: 503}}
