# Argo CD by TLS passthrough. argocd-server ends TLS itself, so one host serves both its web UI and
# its gRPC command line, and it needs no --insecure. Plain HTTP is redirected to HTTPS.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: argocd-server
  namespace: argocd
  annotations:
    rsedge.io/ssl-passthrough: "true"
spec:
  ingressClassName: rsedge
  rules:
    - host: argocd.example
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: argocd-server, port: {name: https}}
