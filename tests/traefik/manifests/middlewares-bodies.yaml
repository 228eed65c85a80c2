# Middlewares that handle bodies and failures. Each is on the host of its name.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: compress}
spec: {compress: {}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: compress-options}
spec: {compress: {encodings: [gzip], minResponseBodyBytes: 10, excludedContentTypes: [text/csv]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: compress-included}
spec: {compress: {includedContentTypes: [application/json], defaultEncoding: br}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: buffer}
spec:
  buffering:
    maxRequestBodyBytes: 200000
    memRequestBodyBytes: 1000
    maxResponseBodyBytes: 200000
    memResponseBodyBytes: 1000
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: buffer-small}
spec: {buffering: {maxRequestBodyBytes: 10}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: buffer-retry}
spec: {buffering: {retryExpression: ResponseCode() == 503 && Attempts() < 3}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: errors}
spec: {errors: {status: ["404", "500-599"], service: {name: pages, port: 80}, query: "/{status}.html"}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: errors-rewritten}
spec:
  errors:
    status: ["418"]
    statusRewrites: {"418": 404}
    service: {name: pages, port: 80}
    query: /{status}/{originalStatus}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: retry}
spec: {retry: {attempts: 3, initialInterval: 1ms}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: retry-status}
spec: {retry: {attempts: 3, status: ["503"]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: content-type}
spec: {contentType: {}}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: middlewares-bodies}
spec:
  routes:
    - {match: Host(`compress.test`), middlewares: [{name: compress}], services: [{name: one, port: 80}]}
    - {match: Host(`compress-options.test`), middlewares: [{name: compress-options}], services: [{name: one, port: 80}]}
    - match: Host(`compress-included.test`)
      middlewares: [{name: compress-included}]
      services: [{name: one, port: 80}]
    - {match: Host(`buffer.test`), middlewares: [{name: buffer}], services: [{name: one, port: 80}]}
    - {match: Host(`buffer-small.test`), middlewares: [{name: buffer-small}], services: [{name: one, port: 80}]}
    - {match: Host(`buffer-retry.test`), middlewares: [{name: buffer-retry}], services: [{name: one, port: 80}]}
    - {match: Host(`errors.test`), middlewares: [{name: errors}], services: [{name: one, port: 80}]}
    - {match: Host(`errors-rewritten.test`), middlewares: [{name: errors-rewritten}], services: [{name: one, port: 80}]}
    - {match: Host(`retry.test`), middlewares: [{name: retry}], services: [{name: half-dead, port: 80}]}
    - {match: Host(`retry-status.test`), middlewares: [{name: retry-status}], services: [{name: one, port: 80}]}
    - {match: Host(`content-type.test`), middlewares: [{name: content-type}], services: [{name: one, port: 80}]}
    - {match: Host(`errors-dead.test`), middlewares: [{name: errors}], services: [{name: dead, port: 80}]}
    - {match: Host(`retry-dead.test`), middlewares: [{name: retry}], services: [{name: dead, port: 80}]}
