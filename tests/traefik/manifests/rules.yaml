# The rule language.
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: v3}
spec:
  routes:
    - {match: 'Host(`rules.test`) && Path(`/path`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`rules.test`) && PathPrefix(`/prefix`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`rules.test`) && PathRegexp(`^/re/\d{2}$`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`rules.test`) && PathRegexp(`(?i)\.(jpe?g|png)$`)', services: [{name: two, port: 80}]}
    - {match: 'Host(`rules.test`) && PathRegexp(`^/go/\Qa.b\E/[[:alpha:]]+{x}`)', services: [{name: two, port: 80}]}
    - {match: 'Host(`rules.test`) && PathRegexp(`^/my café/a%2Fb%25$`)', services: [{name: two, port: 80}]}
    - {match: 'Host(`rules.test`) && Path(`/my café`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`rules.test`) && Path(`/method`) && Method(`post`)', services: [{name: two, port: 80}]}
    - {match: 'Host(`rules.test`) && Path(`/header`) && Header(`X-Mode`, `fast`)', services: [{name: one, port: 80}]}
    - match: 'Host(`rules.test`) && Path(`/header`) && HeaderRegexp(`x-mode`, `^sl.w$`)'
      services: [{name: two, port: 80}]
    - {match: 'Host(`rules.test`) && Path(`/query`) && Query(`mode`, `a b`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`rules.test`) && Path(`/query`) && Query(`flag`)', services: [{name: two, port: 80}]}
    - match: 'Host(`rules.test`) && Path(`/query`) && QueryRegexp(`id`, `^[0-9]+$`)'
      services: [{name: three, port: 80}]
    - {match: 'Host(`rules.test`) && Path(`/client`) && ClientIP(`10.0.1.64/26`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`rules.test`) && Path(`/client`) && ClientIP(`10.0.1.200`)', services: [{name: two, port: 80}]}
    - {match: 'Host(`rules.test`) && PathPrefix(`/not`) && !PathPrefix(`/not/this`)', services: [{name: one, port: 80}]}
    - match: 'Host(`rules.test`) && PathPrefix(`/neither`) && !(Method(`PUT`) || Query(`no`))'
      services: [{name: one, port: 80}]
    - {match: 'Host(`rules.test`) && (Path(`/left`) || Path(`/right`))', services: [{name: two, port: 80}]}
    - {match: 'Host(`rules.test`) && Path(`/a/b`)', services: [{name: three, port: 80}]}
    - {match: 'Host(`or-a.test`) || Host(`or-b.test`) && Path(`/b`)', services: [{name: one, port: 80}]}
    - {match: 'host("spelling.test") && PATHPREFIX("/") && Pathregexp("^/a\\.b")', services: [{name: one, port: 80}]}
    - {match: 'Host(`CapiTals.test`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`*.star.test`)', services: [{name: two, port: 80}]}
    - {match: 'HostRegexp(`^app-\d+\.regexp\.test$`)', services: [{name: three, port: 80}]}
    - {match: '!Host(`rules.test`) && Path(`/elsewhere`)', services: [{name: two, port: 80}]}
    - {match: 'Host(`length.test`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`length.test`) && PathPrefix(`/`) && Method(`GET`)', services: [{name: two, port: 80}]}
    - {match: 'Host(`length.test`) && PathPrefix(`/deep`)', services: [{name: three, port: 80}]}
    - {match: 'Host(`explicit.test`) && PathPrefix(`/deep`)', priority: 5, services: [{name: one, port: 80}]}
    - {match: 'Host(`explicit.test`)', priority: 6, services: [{name: two, port: 80}]}
    - {match: 'Host(`paths.test`) && PathPrefix(`/foo/b`)', kind: Rule, services: [{name: three, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: v2}
spec:
  routes:
    - {match: 'Host(`v2-a.test`, `v2-b.test`)', syntax: v2, services: [{name: one, port: 80}]}
    - {match: 'HostHeader(`v2-header.test`)', syntax: v2, services: [{name: two, port: 80}]}
    - match: 'HostRegexp(`{sub:[a-z]+}.v2.test`, `{any}.v2-any.test`)'
      syntax: v2
      services: [{name: three, port: 80}]
    - {match: 'Host(`v2.test`) && Path(`/a`, `/item/{id:[0-9]+}`)', syntax: v2, services: [{name: one, port: 80}]}
    - {match: 'Host(`v2.test`) && PathPrefix(`/p`, `/lang/{code}/docs`)', syntax: v2, services: [{name: two, port: 80}]}
    - match: 'Host(`v2.test`) && Path(`/method`) && Method(`PUT`, `DELETE`)'
      syntax: v2
      services: [{name: one, port: 80}]
    - match: 'Host(`v2.test`) && Path(`/header`) && Headers(`X-Mode`, `fast`)'
      syntax: v2
      services: [{name: one, port: 80}]
    - match: 'Host(`v2.test`) && Path(`/header`) && HeadersRegexp(`X-Mode`, `sl.w`)'
      syntax: v2
      services: [{name: two, port: 80}]
    - {match: 'Host(`v2.test`) && Path(`/query`) && Query(`a=1`, `b=2`)', syntax: v2, services: [{name: one, port: 80}]}
    - match: 'Host(`v2.test`) && Path(`/client`) && ClientIP(`10.0.1.70`, `10.0.1.200/32`)'
      syntax: v2
      services: [{name: one, port: 80}]
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: unmarked-v2}
spec:
  routes:
    - {match: 'Host(`old-a.test`, `old-b.test`)', services: [{name: one, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: unreadable}
spec:
  routes:
    - {match: 'Host(`unreadable.test`)', services: [{name: one, port: 80}]}
    - {match: 'Host(`unreadable.test`) && PathPrefix(`/admin`) && PathRegexp(`(`)', services: [{name: two, port: 80}]}
