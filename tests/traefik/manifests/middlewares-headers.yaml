# The headers Middleware. Each is on the host of its name.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: custom}
spec:
  headers:
    customRequestHeaders: {X-Added: one, X-Removed: "", X-Forwarded-Proto: https}
    customResponseHeaders: {X-Answer: two, X-Powered-By: ""}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: custom-host}
spec: {headers: {customRequestHeaders: {Host: inner.test}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: secure-headers}
spec:
  headers:
    stsSeconds: 31536000
    stsIncludeSubdomains: true
    stsPreload: true
    frameDeny: true
    contentTypeNosniff: true
    browserXssFilter: true
    contentSecurityPolicy: default-src 'self'
    contentSecurityPolicyReportOnly: img-src 'none'
    referrerPolicy: same-origin
    permissionsPolicy: camera=()
    publicKey: pin
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: forced-headers}
spec:
  headers: {stsSeconds: 60, forceSTSHeader: true, customFrameOptionsValue: SAMEORIGIN, customBrowserXSSValue: "0"}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: proxy-headers}
spec: {headers: {stsSeconds: 60, sslProxyHeaders: {X-Secure: "on"}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: development}
spec: {headers: {stsSeconds: 60, frameDeny: true, allowedHosts: [else.test], isDevelopment: true}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: allowed-hosts}
spec: {headers: {allowedHosts: [public.test], hostsProxyHeaders: [X-Public-Host]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: cors}
spec:
  headers:
    accessControlAllowOriginList: [https://app.test]
    accessControlAllowOriginListRegex: ['^https://.+\.preview\.test$']
    accessControlAllowMethods: [GET, PUT]
    accessControlAllowHeaders: [X-Token, Content-Type]
    accessControlExposeHeaders: [X-Total, X-Page]
    accessControlAllowCredentials: true
    accessControlMaxAge: 100
    addVaryHeader: true
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: cors-any}
spec: {headers: {accessControlAllowOriginList: ["*"]}}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: middlewares-headers}
spec:
  routes:
    - {match: Host(`custom.test`), middlewares: [{name: custom}], services: [{name: one, port: 80}]}
    - {match: Host(`custom-host.test`), middlewares: [{name: custom-host}], services: [{name: one, port: 80}]}
    - {match: Host(`secure-headers.test`), middlewares: [{name: secure-headers}], services: [{name: one, port: 80}]}
    - {match: Host(`forced-headers.test`), middlewares: [{name: forced-headers}], services: [{name: one, port: 80}]}
    - {match: Host(`proxy-headers.test`), middlewares: [{name: proxy-headers}], services: [{name: one, port: 80}]}
    - {match: Host(`development.test`), middlewares: [{name: development}], services: [{name: one, port: 80}]}
    - {match: Host(`allowed-hosts.test`), middlewares: [{name: allowed-hosts}], services: [{name: one, port: 80}]}
    - {match: Host(`cors.test`), middlewares: [{name: cors}], services: [{name: one, port: 80}]}
    - {match: Host(`cors-any.test`), middlewares: [{name: cors-any}], services: [{name: one, port: 80}]}
    - match: Host(`headers-then-guard.test`)
      middlewares: [{name: custom}, {name: secure-headers}, {name: basic}]
      services: [{name: one, port: 80}]
    - {match: Host(`headers-dead.test`), middlewares: [{name: custom}], services: [{name: dead, port: 80}]}
