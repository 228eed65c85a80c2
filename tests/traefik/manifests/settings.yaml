# Added for the second pair of proxies alone.
apiVersion: traefik.io/v1alpha1
kind: TLSOption
metadata: {name: default, namespace: other}
spec: {minVersion: VersionTLS13}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: reencrypted}
spec:
  entryPoints: [websecure]
  tls: {}
  routes:
    - {match: 'HostSNI(`reencrypted.test`)', services: [{name: two, port: 80, tls: true}]}
