{{- $labels := "{app.kubernetes.io/name: traefik, app.kubernetes.io/instance: traefik-kube-system}" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: traefik-kube-system}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: traefik-kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik-kube-system}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: traefik}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: traefik
  labels: {{ $labels }}
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: v1
kind: Service
metadata:
  name: traefik
  labels: {{ $labels }}
spec:
  type: LoadBalancer
  ipFamilyPolicy: PreferDualStack
  # In place of ServiceLB.
  externalIPs: [10.0.0.1]
  selector: {{ $labels }}
  ports:
    - {name: web, port: 80, targetPort: web, nodePort: 30080}
    - {name: websecure, port: 443, targetPort: websecure}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik}
spec:
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      serviceAccountName: traefik
      containers:
        - name: traefik
          image: lab.test/mirrored-library-traefik:3
          ports:
            - {name: web, containerPort: 8000}
            - {name: websecure, containerPort: 8443}
          # /ping answers before the IngressRoutes are loaded, so an open Ingress could answer for a guarded one.
          # Traefik's own chart waits 2 s and then up to a period of 10 s.
          readinessProbe: {httpGet: {path: /ping, port: 8080}, initialDelaySeconds: 6, periodSeconds: 1}
          args:
            - --global.checkNewVersion=false
            - --ping=true
            - --entryPoints.traefik.address=:8080/tcp
            - --entryPoints.metrics.address=:9100/tcp
            - --entryPoints.web.address=:8000/tcp
            - --entryPoints.websecure.address=:8443/tcp
            - --entryPoints.websecure.http.tls=true
            - --entryPoints.websecure.http.middlewares=kube-system-mark@kubernetescrd
            - --providers.kubernetescrd
            - --providers.kubernetescrd.allowCrossNamespace=true
            - --providers.kubernetesingress
            - --providers.kubernetesingress.ingressendpoint.publishedservice=kube-system/traefik
---
# What a user adds with extraObjects.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: mark}
spec: {headers: {customResponseHeaders: {X-Mark: secure}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: login}
spec: {basicAuth: {secret: login}}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
type: kubernetes.io/basic-auth
stringData: {username: user, password: password}
