# Middlewares that rewrite or redirect. Each is on the host of its name.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: add-a}
spec: {addPrefix: {prefix: /a}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: add-b}
spec: {addPrefix: {prefix: /b}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: add-far, namespace: other}
spec: {addPrefix: {prefix: /far}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: strip}
spec: {stripPrefix: {prefixes: [/api/v1, /api, /slash/]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: strip-forced}
spec: {stripPrefix: {prefixes: [/api], forceSlash: true}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: strip-regex}
spec: {stripPrefixRegex: {regex: ['/v[0-9]+/[a-z]+']}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: replace}
spec: {replacePath: {path: /new}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: replace-regex}
spec: {replacePathRegex: {regex: '^/old/(?P<rest>.*)/(\d+)', replacement: '/new/$2/${rest}'}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: to-https}
spec: {redirectScheme: {scheme: https}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: to-https-port}
spec: {redirectScheme: {scheme: https, port: "4443", permanent: true}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: redirect}
spec: {redirectRegex: {regex: '^https?://redirect\.test/old/(.*)', replacement: 'https://new.test/${1}'}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: redirect-permanent}
spec: {redirectRegex: {regex: '/\.well-known/(card|cal)dav', replacement: /dav/$1, permanent: true}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: chain}
spec: {chain: {middlewares: [{name: strip}, {name: add-a}, {name: add-b}]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: chain-nested}
spec: {chain: {middlewares: [{name: allow-office}, {name: chain}]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: chain-broken}
spec: {chain: {middlewares: [{name: absent}]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: encoded}
spec: {encodedCharacters: {allowEncodedSlash: true}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: plugin}
spec: {plugin: {bouncer: {enabled: true}}}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: middlewares-paths}
spec:
  routes:
    - {match: Host(`add-a.test`), middlewares: [{name: add-a}], services: [{name: one, port: 80}]}
    - {match: Host(`add-b.test`), middlewares: [{name: add-b}], services: [{name: one, port: 80}]}
    - {match: Host(`strip.test`), middlewares: [{name: strip}], services: [{name: one, port: 80}]}
    - {match: Host(`strip-forced.test`), middlewares: [{name: strip-forced}], services: [{name: one, port: 80}]}
    - {match: Host(`strip-regex.test`), middlewares: [{name: strip-regex}], services: [{name: one, port: 80}]}
    - {match: Host(`replace.test`), middlewares: [{name: replace}], services: [{name: one, port: 80}]}
    - {match: Host(`replace-regex.test`), middlewares: [{name: replace-regex}], services: [{name: one, port: 80}]}
    - {match: Host(`to-https.test`), middlewares: [{name: to-https}], services: [{name: one, port: 80}]}
    - {match: Host(`to-https-port.test`), middlewares: [{name: to-https-port}], services: [{name: one, port: 80}]}
    - {match: Host(`redirect.test`), middlewares: [{name: redirect}], services: [{name: one, port: 80}]}
    - match: Host(`redirect-permanent.test`)
      middlewares: [{name: redirect-permanent}]
      services: [{name: one, port: 80}]
    - {match: Host(`chain.test`), middlewares: [{name: chain}], services: [{name: one, port: 80}]}
    - {match: Host(`chain-nested.test`), middlewares: [{name: chain-nested}], services: [{name: one, port: 80}]}
    - {match: Host(`chain-broken.test`), middlewares: [{name: chain-broken}], services: [{name: one, port: 80}]}
    - {match: Host(`encoded.test`), middlewares: [{name: encoded}], services: [{name: one, port: 80}]}
    - {match: Host(`plugin.test`), middlewares: [{name: plugin}], services: [{name: one, port: 80}]}
