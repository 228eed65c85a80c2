{{- $traefik := list "IngressRoute" "IngressRouteTCP" "IngressRouteUDP" "Middleware" "MiddlewareTCP" "ServersTransport" "ServersTransportTCP" "TLSOption" "TLSStore" "TraefikService" }}
{{- range $traefik }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower . }}s.traefik.io
spec:
  group: traefik.io
  scope: Namespaced
  names: {kind: {{ . }}, plural: {{ lower . }}s}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
{{- end }}
