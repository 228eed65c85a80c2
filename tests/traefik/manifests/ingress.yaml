# Matching.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: traefik}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ready
  annotations:
    traefik.ingress.kubernetes.io/router.middlewares: default-add-a@kubernetescrd
spec:
  rules:
    - host: ready.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: paths}
spec:
  ingressClassName: traefik
  rules:
    - host: paths.test
      http:
        paths:
          - {path: /foo, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}
          - {path: /foo/bar, pathType: Prefix, backend: {service: {name: two, port: {name: http}}}}
          - {path: /slash/, pathType: Prefix, backend: {service: {name: two, port: {number: 80}}}}
          - {path: /exact, pathType: Exact, backend: {service: {name: three, port: {number: 80}}}}
          - {path: /any.*, pathType: ImplementationSpecific, backend: {service: {name: three, port: {number: 80}}}}
    - host: ranks.test
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}
          - {path: /short, pathType: Exact, backend: {service: {name: two, port: {number: 80}}}}
          - {path: /long-enough, pathType: Exact, backend: {service: {name: two, port: {number: 80}}}}
    - host: no-path.test
      http: {paths: [{pathType: ImplementationSpecific, backend: {service: {name: two, port: {number: 80}}}}]}
    - host: "*.wild.test"
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
    - host: named.wild.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: two, port: {number: 80}}}}]}
    - http:
        paths:
          - path: /on-any-host-with-a-long-path
            pathType: Prefix
            backend: {service: {name: three, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: site}
spec:
  tls: [{hosts: [ignored.test], secretName: site}, {secretName: wildcard}]
  rules:
    - host: site.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: no-secret}
spec:
  tls: [{secretName: absent}]
  rules:
    - host: no-secret.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: annotated-class
  annotations:
    kubernetes.io/ingress.class: traefik
spec:
  rules:
    - host: annotated-class.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: foreign-class
  annotations:
    kubernetes.io/ingress.class: haproxy
spec:
  rules:
    - host: foreign-class.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: backends}
spec:
  rules:
    - host: pair.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: pair, port: {number: 80}}}}]}
    - host: dead.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: dead, port: {number: 80}}}}]}
    - host: unready.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: unready, port: {number: 80}}}}]}
    - host: leaving.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: leaving, port: {number: 80}}}}]}
    - host: mixed.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: mixed, port: {number: 80}}}}]}
    - host: app-protocol.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: app-protocol, port: {number: 80}}}}]}
    - host: no-service.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: absent, port: {number: 80}}}}]}
    - host: no-port.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 81}}}}]}
    - host: external.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: external, port: {number: 30080}}}}]}
    - host: secure.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: secure, port: {number: 443}}}}]}
    - host: secure-by-name.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: secure, port: {number: 9443}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: default-backend
  annotations:
    traefik.ingress.kubernetes.io/router.entrypoints: fallback
spec:
  defaultBackend: {service: {name: three, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: beside-rules}
spec:
  defaultBackend: {service: {name: two, port: {number: 80}}}
  rules:
    - host: beside-rules.test
      http: {paths: [{path: /app, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
# Annotations on an Ingress.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: entry-points
  annotations:
    traefik.ingress.kubernetes.io/router.entrypoints: websecure, extra
spec:
  rules:
    - host: entry-points.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: half-known
  annotations:
    traefik.ingress.kubernetes.io/router.entrypoints: web,nowhere
spec:
  rules:
    - host: half-known.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: unknown-entry-point
  annotations:
    traefik.ingress.kubernetes.io/router.entrypoints: nowhere
spec:
  rules:
    - host: unknown-entry-point.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ordered
  annotations:
    traefik.ingress.kubernetes.io/router.middlewares: default-add-a@kubernetescrd, other-add-far@kubernetescrd
spec:
  rules:
    - host: ordered.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: broad}
spec:
  rules:
    - host: guarded.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: guarded
  annotations:
    traefik.ingress.kubernetes.io/router.middlewares: default-absent@kubernetescrd
spec:
  rules:
    - host: guarded.test
      http: {paths: [{path: /admin, pathType: Prefix, backend: {service: {name: two, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: from-file
  annotations:
    traefik.ingress.kubernetes.io/router.middlewares: auth@file
spec:
  rules:
    - host: from-file.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: low}
spec:
  rules:
    - host: priority.test
      http: {paths: [{path: /long/path, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: high
  annotations:
    traefik.ingress.kubernetes.io/router.priority: "1000"
spec:
  rules:
    - host: priority.test
      http: {paths: [{path: /long, pathType: Prefix, backend: {service: {name: two, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: bad-priority
  annotations:
    traefik.ingress.kubernetes.io/router.priority: high
spec:
  rules:
    - host: bad-priority.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: tls-only
  annotations:
    traefik.ingress.kubernetes.io/router.entrypoints: web,websecure
    traefik.ingress.kubernetes.io/router.tls: "true"
spec:
  rules:
    - host: tls-only.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: resolver
  annotations:
    traefik.ingress.kubernetes.io/router.entrypoints: web,websecure
    traefik.ingress.kubernetes.io/router.tls: "true"
    traefik.ingress.kubernetes.io/router.tls.certresolver: absent
    traefik.ingress.kubernetes.io/router.tls.domains.0.main: resolver.test
spec:
  rules:
    - host: resolver.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: annotated-option
  annotations:
    traefik.ingress.kubernetes.io/router.entrypoints: web,websecure
    traefik.ingress.kubernetes.io/router.tls: "true"
    traefik.ingress.kubernetes.io/router.tls.options: default-modern@kubernetescrd
spec:
  rules:
    - host: annotated-option.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: observed
  annotations:
    traefik.ingress.kubernetes.io/router.observability.accesslogs: "false"
    traefik.ingress.kubernetes.io/router.observability.metrics: "false"
    traefik.ingress.kubernetes.io/router.observability.tracing: "false"
spec:
  rules:
    - host: observed.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: nginx
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: /elsewhere
spec:
  rules:
    - host: nginx.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: matcher-path
  annotations:
    traefik.ingress.kubernetes.io/router.pathmatcher: Path
spec:
  rules:
    - host: matcher.test
      http:
        paths:
          - {path: /whole, pathType: ImplementationSpecific, backend: {service: {name: one, port: {number: 80}}}}
          - {path: /still-prefix, pathType: Prefix, backend: {service: {name: two, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: matcher-regexp
  annotations:
    traefik.ingress.kubernetes.io/router.pathmatcher: PathRegexp
spec:
  rules:
    - host: matcher.test
      http:
        paths:
          - {path: '/id/\d+$', pathType: ImplementationSpecific, backend: {service: {name: three, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: syntax
  annotations:
    traefik.ingress.kubernetes.io/router.rulesyntax: v2
spec:
  rules:
    - host: syntax.test
      http:
        paths:
          - path: '/user/{id:[0-9]+}'
            pathType: ImplementationSpecific
            backend: {service: {name: one, port: {number: 80}}}
---
# Annotations on a Service.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: annotated-services}
spec:
  rules:
    - host: scheme-h2c.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: scheme-h2c, port: {number: 80}}}}]}
    - host: scheme-https.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: scheme-https, port: {number: 80}}}}]}
    - host: scheme-http.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: scheme-http, port: {number: 443}}}}]}
    - host: own-host.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: own-host, port: {number: 80}}}}]}
    - host: filtered.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: filtered, port: {number: 80}}}}]}
    - host: sticky.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: sticky, port: {number: 80}}}}]}
    - host: sticky-plain.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: sticky-plain, port: {number: 80}}}}]}
    - host: node-port.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: node-port, port: {number: 80}}}}]}
    - host: native.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: native, port: {number: 30080}}}}]}
---
apiVersion: v1
kind: Service
metadata:
  name: scheme-h2c
  annotations:
    traefik.ingress.kubernetes.io/service.serversscheme: h2c
spec: {selector: {pods: one}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: scheme-https
  annotations:
    traefik.ingress.kubernetes.io/service.serversscheme: https
    traefik.ingress.kubernetes.io/service.serverstransport: default-verified@kubernetescrd
spec: {selector: {pods: one}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: scheme-http
  annotations:
    traefik.ingress.kubernetes.io/service.serversscheme: http
spec: {selector: {pods: one}, ports: [{name: https, port: 443}]}
---
apiVersion: v1
kind: Service
metadata:
  name: own-host
  annotations:
    traefik.ingress.kubernetes.io/service.passhostheader: "false"
spec: {selector: {pods: one}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: filtered
  annotations:
    traefik.ingress.kubernetes.io/service.middlewares: default-add-a@kubernetescrd
spec: {selector: {pods: one}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: sticky
  annotations:
    traefik.ingress.kubernetes.io/service.sticky.cookie: "true"
    traefik.ingress.kubernetes.io/service.sticky.cookie.name: pod
    traefik.ingress.kubernetes.io/service.sticky.cookie.secure: "true"
    traefik.ingress.kubernetes.io/service.sticky.cookie.httponly: "true"
    traefik.ingress.kubernetes.io/service.sticky.cookie.samesite: strict
    traefik.ingress.kubernetes.io/service.sticky.cookie.maxage: "60"
    traefik.ingress.kubernetes.io/service.sticky.cookie.path: /app
    traefik.ingress.kubernetes.io/service.sticky.cookie.domain: sticky.test
spec: {selector: {pods: one.two}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: sticky-plain
  annotations:
    traefik.ingress.kubernetes.io/service.sticky.cookie: "true"
spec: {selector: {pods: one.two}, ports: [{name: http, port: 80}]}
