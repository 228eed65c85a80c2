# Middlewares that refuse requests. Each is on the host of its name.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: basic}
spec: {basicAuth: {secret: users}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: basic-options}
spec: {basicAuth: {secret: users, realm: Staff only, removeHeader: true, headerField: X-User}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: basic-plain}
spec: {basicAuth: {secret: plain-user}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: basic-no-secret}
spec: {basicAuth: {secret: absent}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: basic-future}
spec: {basicAuth: {secret: users, onlyOnWeekdays: true}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: authelia}
spec:
  forwardAuth:
    address: "http://10.0.1.4:30080/verify?app=1"
    trustForwardHeader: true
    authResponseHeaders: [Remote-User, Remote-Groups]
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: authentik}
spec:
  forwardAuth:
    address: "http://10.0.1.4:30080/verify?app=1"
    authResponseHeadersRegex: ^X-Authentik-
    authRequestHeaders: [Cookie, Accept-Encoding]
    addAuthCookiesToResponse: [session]
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: auth-body}
spec:
  forwardAuth:
    address: "http://10.0.1.4:30080/verify?app=1"
    forwardBody: true
    maxBodySize: 100
    preserveRequestMethod: true
    preserveLocationHeader: true
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: auth-signin}
spec: {forwardAuth: {address: "http://10.0.1.4:30080/verify?app=1", authSigninURL: "https://login.test/start"}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: auth-tls}
spec: {forwardAuth: {address: "https://10.0.1.4:30080/", tls: {insecureSkipVerify: true, certSecret: alice}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: auth-dead}
spec: {forwardAuth: {address: "http://10.0.1.6:30080/"}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: sign-in-page}
spec: {errors: {status: ["401-403"], service: {name: pages, port: 80}, query: "/oauth2/sign_in?rd={url}"}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: allow-office}
spec: {ipAllowList: {sourceRange: [10.0.1.64/26, 10.0.1.200]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: allow-status}
spec: {ipAllowList: {sourceRange: [10.0.1.70], rejectStatusCode: 404}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: allow-depth}
spec: {ipAllowList: {sourceRange: [192.0.2.0/24], ipStrategy: {depth: 2}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: allow-excluded}
spec: {ipAllowList: {sourceRange: [192.0.2.0/24], ipStrategy: {excludedIPs: [198.51.100.0/24]}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: white}
spec: {ipWhiteList: {sourceRange: [10.0.1.70/32]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: rate}
spec: {rateLimit: {average: 1, period: 1h, burst: 3}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: rate-header}
spec: {rateLimit: {average: 1, period: 1h, sourceCriterion: {requestHeaderName: X-Key}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: rate-host}
spec: {rateLimit: {average: 1, period: 1h, sourceCriterion: {requestHost: true}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: rate-off}
spec: {rateLimit: {average: 0}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: in-flight}
spec: {inFlightReq: {amount: 2}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: in-flight-roomy}
spec: {inFlightReq: {amount: 2, sourceCriterion: {requestHeaderName: X-Key}}}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: middlewares-guards}
spec:
  routes:
    - {match: Host(`basic.test`), middlewares: [{name: basic}], services: [{name: one, port: 80}]}
    - {match: Host(`basic-options.test`), middlewares: [{name: basic-options}], services: [{name: one, port: 80}]}
    - {match: Host(`basic-plain.test`), middlewares: [{name: basic-plain}], services: [{name: one, port: 80}]}
    - {match: Host(`basic-no-secret.test`), middlewares: [{name: basic-no-secret}], services: [{name: one, port: 80}]}
    - {match: Host(`basic-future.test`), middlewares: [{name: basic-future}], services: [{name: one, port: 80}]}
    - {match: Host(`authelia.test`), middlewares: [{name: authelia}], services: [{name: one, port: 80}]}
    - {match: Host(`authentik.test`), middlewares: [{name: authentik}], services: [{name: one, port: 80}]}
    - {match: Host(`auth-body.test`), middlewares: [{name: auth-body}], services: [{name: one, port: 80}]}
    - {match: Host(`auth-signin.test`), middlewares: [{name: auth-signin}], services: [{name: one, port: 80}]}
    - {match: Host(`auth-tls.test`), middlewares: [{name: auth-tls}], services: [{name: one, port: 80}]}
    - {match: Host(`auth-dead.test`), middlewares: [{name: auth-dead}], services: [{name: one, port: 80}]}
    - {match: Host(`sign-in-page.test`), middlewares: [{name: sign-in-page}], services: [{name: one, port: 80}]}
    - {match: Host(`allow-office.test`), middlewares: [{name: allow-office}], services: [{name: one, port: 80}]}
    - {match: Host(`allow-status.test`), middlewares: [{name: allow-status}], services: [{name: one, port: 80}]}
    - {match: Host(`allow-depth.test`), middlewares: [{name: allow-depth}], services: [{name: one, port: 80}]}
    - {match: Host(`allow-excluded.test`), middlewares: [{name: allow-excluded}], services: [{name: one, port: 80}]}
    - {match: Host(`white.test`), middlewares: [{name: white}], services: [{name: one, port: 80}]}
    - {match: Host(`rate.test`), middlewares: [{name: rate}], services: [{name: one, port: 80}]}
    - {match: Host(`rate-header.test`), middlewares: [{name: rate-header}], services: [{name: one, port: 80}]}
    - {match: Host(`rate-host.test`), middlewares: [{name: rate-host}], services: [{name: one, port: 80}]}
    - {match: Host(`rate-off.test`), middlewares: [{name: rate-off}], services: [{name: one, port: 80}]}
    - {match: Host(`in-flight.test`), middlewares: [{name: in-flight}], services: [{name: one, port: 80}]}
    - {match: Host(`in-flight-roomy.test`), middlewares: [{name: in-flight-roomy}], services: [{name: one, port: 80}]}
    - match: Host(`oauth2-proxy.test`)
      middlewares: [{name: sign-in-page}, {name: authelia}]
      services: [{name: one, port: 80}]
    - match: Host(`strip-then-auth.test`)
      middlewares: [{name: strip}, {name: authelia}]
      services: [{name: one, port: 80}]
---
# Every password is "secret".
apiVersion: v1
kind: Secret
metadata: {name: users}
stringData:
  users: |
    apr:$apr1$saltsalt$LrttParrLPdxvgutaSXWJ0
    bcrypt:$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW
    sha:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=
---
apiVersion: v1
kind: Secret
metadata: {name: plain-user}
type: kubernetes.io/basic-auth
stringData: {username: plain, password: secret}
