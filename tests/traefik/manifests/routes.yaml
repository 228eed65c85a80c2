# IngressRoute, TraefikService and ServersTransport.
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: services}
spec:
  routes:
    - {match: 'Host(`named-port.test`)', services: [{name: two, port: http}]}
    - {match: 'Host(`route-h2c.test`)', services: [{name: one, port: 80, scheme: h2c}]}
    - {match: 'Host(`route-own-host.test`)', services: [{name: one, port: 80, passHostHeader: false}]}
    - {match: 'Host(`route-native.test`)', services: [{name: native, port: 30080, nativeLB: true}]}
    - {match: 'Host(`route-node-port.test`)', services: [{name: node-port, port: 80, nodePortLB: true}]}
    - match: 'Host(`route-weights.test`)'
      services: [{name: one, port: 80, weight: 3}, {name: two, port: 80}, {name: three, port: 80, weight: 0}]
    - match: 'Host(`route-sticky.test`)'
      services: [{name: pair, port: 80, sticky: {cookie: {name: route, httpOnly: true, sameSite: lax}}}]
    - match: 'Host(`route-filtered.test`)'
      middlewares: [{name: add-a}]
      services: [{name: two, port: 80, middlewares: [{name: add-b}]}]
    - match: 'Host(`route-tuned.test`)'
      services: [{name: three, port: 80, strategy: p2c, responseForwarding: {flushInterval: 1ms}}]
    - {match: 'Host(`route-unready.test`)', services: [{name: unready, port: 80}]}
    - {match: 'Host(`route-external.test`)', services: [{name: external, port: 30080}]}
    - {match: 'Host(`route-absent.test`)', services: [{name: absent, port: 80}]}
    - {match: 'Host(`far-service.test`)', services: [{name: far, namespace: other, port: 80}]}
    - match: 'Host(`far-middleware.test`)'
      middlewares: [{name: add-far, namespace: other}]
      services: [{name: one, port: 80}]
    - match: 'Host(`far-by-id.test`)'
      middlewares: [{name: other-add-far@kubernetescrd}]
      services: [{name: one, port: 80}]
    - {match: 'Host(`weighted.test`)', services: [{name: canary, kind: TraefikService}]}
    - {match: 'Host(`nested.test`)', services: [{name: nested, kind: TraefikService}]}
    - {match: 'Host(`weighted-sticky.test`)', services: [{name: sticky, kind: TraefikService}]}
    - {match: 'Host(`weighted-empty.test`)', services: [{name: half-empty, kind: TraefikService}]}
    - {match: 'Host(`noop.test`)', services: [{name: noop@internal, kind: TraefikService}]}
    - match: 'Host(`noop-redirect.test`)'
      middlewares: [{name: to-https}]
      services: [{name: noop@internal, kind: TraefikService}]
    - {match: 'Host(`unverified.test`)', services: [{name: secure, port: 443, serversTransport: unverified}]}
    - {match: 'Host(`verified.test`)', services: [{name: secure, port: 443, serversTransport: verified}]}
    - {match: 'Host(`old-roots.test`)', services: [{name: secure, port: 443, serversTransport: old-roots}]}
    - {match: 'Host(`wrong-name.test`)', services: [{name: secure, port: 443, serversTransport: wrong-name}]}
    - {match: 'Host(`mutual.test`)', services: [{name: secure, port: 443, serversTransport: mutual}]}
    - {match: 'Host(`no-http2.test`)', services: [{name: secure, port: 443, serversTransport: no-http2}]}
    - {match: 'Host(`impatient.test`)', services: [{name: one, port: 80, serversTransport: impatient}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: on-extra}
spec:
  entryPoints: [extra, nowhere]
  routes:
    - {match: 'Host(`route-extra.test`)', services: [{name: one, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: on-nothing}
spec:
  entryPoints: [nowhere]
  routes:
    - {match: 'Host(`route-nowhere.test`)', services: [{name: one, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: our-class}
spec:
  ingressClassName: traefik
  routes:
    - {match: 'Host(`route-class.test`)', services: [{name: one, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata:
  name: foreign-class
  annotations:
    kubernetes.io/ingress.class: internal
spec:
  routes:
    - {match: 'Host(`route-foreign.test`)', services: [{name: one, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: TraefikService
metadata: {name: canary}
spec:
  weighted:
    services: [{name: one, port: 80, weight: 3}, {name: two, port: 80, weight: 1}]
---
apiVersion: traefik.io/v1alpha1
kind: TraefikService
metadata: {name: nested}
spec:
  weighted:
    services: [{name: canary, kind: TraefikService}, {name: three, port: 80}]
---
apiVersion: traefik.io/v1alpha1
kind: TraefikService
metadata: {name: sticky}
spec:
  weighted:
    sticky: {cookie: {name: group}}
    services: [{name: one, port: 80}, {name: two, port: 80}]
---
apiVersion: traefik.io/v1alpha1
kind: TraefikService
metadata: {name: half-empty}
spec:
  weighted:
    services: [{name: unready, port: 80}, {name: two, port: 80}]
---
apiVersion: traefik.io/v1alpha1
kind: ServersTransport
metadata: {name: unverified}
spec: {insecureSkipVerify: true}
---
apiVersion: traefik.io/v1alpha1
kind: ServersTransport
metadata: {name: verified}
spec: {serverName: pod.internal, rootCAs: [{secret: authority}]}
---
apiVersion: traefik.io/v1alpha1
kind: ServersTransport
metadata: {name: old-roots}
spec: {serverName: pod.internal, rootCAsSecrets: [authority]}
---
apiVersion: traefik.io/v1alpha1
kind: ServersTransport
metadata: {name: wrong-name}
spec: {serverName: wrong.internal, rootCAs: [{secret: authority}]}
---
apiVersion: traefik.io/v1alpha1
kind: ServersTransport
metadata: {name: mutual}
spec: {serverName: pod.internal, rootCAs: [{secret: authority}], certificatesSecrets: [alice]}
---
apiVersion: traefik.io/v1alpha1
kind: ServersTransport
metadata: {name: no-http2}
spec: {insecureSkipVerify: true, disableHTTP2: true}
---
apiVersion: traefik.io/v1alpha1
kind: ServersTransport
metadata: {name: impatient}
spec: {forwardingTimeouts: {responseHeaderTimeout: 1s}}
