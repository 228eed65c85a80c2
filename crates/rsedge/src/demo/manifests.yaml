# rsedge follows this file while the demo runs. Edit it and try again.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
spec:
  ingressClassName: rsedge
  tls:
    - hosts: [shop.localhost]
      secretName: shop-tls
  rules:
    - host: shop.localhost
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: storefront, port: {number: 80}}
          - path: /api
            pathType: Prefix
            backend:
              service: {name: api, port: {number: 80}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: vault
  annotations:
    rsedge.io/ssl-passthrough: "true"
spec:
  ingressClassName: rsedge
  rules:
    - host: vault.localhost
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: vault, port: {number: 443}}
