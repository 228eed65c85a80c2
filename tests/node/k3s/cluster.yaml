# The cluster that is moved off Traefik, but for Traefik's own objects.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: office}
spec: {ipAllowList: {sourceRange: [192.0.2.0/24]}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: strip}
spec: {stripPrefix: {prefixes: [/api]}}
---
# Without its IngressRoute or Middleware, a guarded path would fall to this.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  rules:
    - {host: shop.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: app, port: {number: 80}}}}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: office
  annotations: {traefik.ingress.kubernetes.io/router.middlewares: default-office@kubernetescrd}
spec:
  rules:
    - {host: shop.test, http: {paths: [{path: /office, pathType: Prefix, backend: {service: {name: app, port: {number: 80}}}}]}}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: shop}
spec:
  routes:
    - match: Host(`shop.test`) && PathPrefix(`/admin`)
      middlewares: [{namespace: kube-system, name: login}]
      services: [{name: app, port: 80}]
    - match: Host(`shop.test`) && PathPrefix(`/api`)
      middlewares: [{name: strip}]
      services: [{name: app, port: 80}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: tunnel}
data: {origin: "http://traefik.kube-system.svc.cluster.local"}
---
apiVersion: v1
kind: Service
metadata: {namespace: kube-system, name: by-label}
spec:
  selector: {app.kubernetes.io/name: traefik, app.kubernetes.io/instance: traefik-kube-system}
  ports: [{port: 80, targetPort: web}]
