# TCP and UDP.
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: passthrough}
spec:
  entryPoints: [websecure]
  tls: {passthrough: true}
  routes:
    - {match: 'HostSNI(`passthrough.test`)', services: [{name: one, port: 80}]}
    - {match: 'HostSNIRegexp(`^db-\d\.test$`)', services: [{name: two, port: 80}]}
    - {match: 'HostSNI(`alpn.test`) && ALPN(`h2`)', services: [{name: two, port: 80}]}
    - {match: 'HostSNI(`alpn.test`)', services: [{name: one, port: 80}]}
    - {match: 'HostSNI(`by-client.test`) && ClientIP(`10.0.1.64/26`)', services: [{name: three, port: 80}]}
    - {match: 'HostSNI(`by-client.test`)', services: [{name: one, port: 80}]}
    - {match: 'HostSNI(`sni-a.test`) || HostSNI(`sni-b.test`)', services: [{name: three, port: 80}]}
    - {match: 'HostSNI(`sni-v2-a.test`, `sni-v2-b.test`)', syntax: v2, services: [{name: two, port: 80}]}
    - {match: 'HostSNI(`sni-priority.test`)', priority: 100, services: [{name: one, port: 80}]}
    - {match: 'HostSNI(`sni-priority.test`) && ClientIP(`127.0.0.1`)', services: [{name: two, port: 80}]}
    - {match: 'HostSNI(`tcp-allowed.test`)', middlewares: [{name: office}], services: [{name: one, port: 80}]}
    - {match: 'HostSNI(`tcp-white.test`)', middlewares: [{name: old-office}], services: [{name: one, port: 80}]}
    - {match: 'HostSNI(`tcp-no-guard.test`)', middlewares: [{name: absent}], services: [{name: one, port: 80}]}
    - {match: 'HostSNI(`proxy-v1.test`)', services: [{name: one, port: 80, proxyProtocol: {version: 1}}]}
    - {match: 'HostSNI(`proxy-v2.test`)', services: [{name: one, port: 80, proxyProtocol: {version: 2}}]}
    - {match: 'HostSNI(`tcp-dead.test`)', services: [{name: dead, port: 80}]}
    - {match: 'HostSNI(`tcp-native.test`)', services: [{name: native, port: 30080, nativeLB: true}]}
    - {match: 'HostSNI(`tcp-node-port.test`)', services: [{name: node-port, port: 80, nodePortLB: true}]}
    - {match: 'HostSNI(`site.test`)', services: [{name: three, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: terminated}
spec:
  entryPoints: [websecure]
  tls: {secretName: route}
  routes:
    - {match: 'HostSNI(`terminated.test`)', services: [{name: two, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: terminated-mutual}
spec:
  entryPoints: [websecure]
  tls: {options: {name: required}}
  routes:
    - {match: 'HostSNI(`tcp-mutual.test`)', services: [{name: two, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: plain}
spec:
  entryPoints: [tcp]
  routes:
    - {match: 'HostSNI(`*`)', services: [{name: one, port: 80}]}
    - {match: 'ClientIP(`10.0.1.200`)', services: [{name: two, port: 80}]}
---
# Traefik lets a server speak first only on an entry point without TLS routes, so those all name their entry points.
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: greeter}
spec:
  entryPoints: [tcp-greeter]
  routes:
    - {match: 'HostSNI(`*`)', services: [{name: greeter, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: weighted}
spec:
  entryPoints: [tcp-weighted]
  routes:
    - {match: 'HostSNI(`*`)', services: [{name: one, port: 80, weight: 2}, {name: two, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: limited}
spec:
  entryPoints: [tcp-limited]
  routes:
    - {match: 'HostSNI(`*`)', middlewares: [{name: two-at-once}], services: [{name: one, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: any-name}
spec:
  entryPoints: [tcp-tls]
  tls: {passthrough: true}
  routes:
    - {match: 'HostSNI(`*`)', services: [{name: three, port: 80}]}
    - {match: 'HostSNI(`named.test`)', services: [{name: two, port: 80}]}
---
apiVersion: traefik.io/v1alpha1
kind: MiddlewareTCP
metadata: {name: office}
spec: {ipAllowList: {sourceRange: [10.0.1.64/26]}}
---
apiVersion: traefik.io/v1alpha1
kind: MiddlewareTCP
metadata: {name: old-office}
spec: {ipWhiteList: {sourceRange: [10.0.1.70]}}
---
apiVersion: traefik.io/v1alpha1
kind: MiddlewareTCP
metadata: {name: two-at-once}
spec: {inFlightConn: {amount: 2}}
---
apiVersion: v1
kind: Service
metadata: {name: udp-one}
spec: {selector: {pods: one}, ports: [{name: dns, port: 53, protocol: UDP}]}
---
apiVersion: v1
kind: Service
metadata: {name: udp-two}
spec: {selector: {pods: two}, ports: [{name: dns, port: 53, protocol: UDP}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteUDP
metadata: {name: udp}
spec:
  entryPoints: [udp]
  routes:
    - services: [{name: udp-one, port: 53}]
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteUDP
metadata: {name: udp-weighted}
spec:
  entryPoints: [udp-weighted]
  routes:
    - services: [{name: udp-one, port: dns, weight: 2}, {name: udp-two, port: 53}]
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteUDP
metadata: {name: udp-native}
spec:
  entryPoints: [udp-native]
  routes:
    - services: [{name: native, port: udp, nativeLB: true}]
