{{- $class := include "rsedge.class" . | fromYaml -}}
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ quote $class.name }}
  labels:
    {{- include "rsedge.labels" . | nindent 4 }}
  {{- if $class.default }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
  {{- end }}
spec:
  controller: rsedge.io/ingress-controller
