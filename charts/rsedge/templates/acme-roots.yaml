{{- if and .Values.acme.email .Values.acme.caBundle }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $metadata := include "rsedge.metadata" . | fromYaml }}
  {{- set $metadata "name" (printf "%s-acme-roots" $metadata.name) | toYaml | nindent 2 }}
data:
  roots.pem: {{ quote .Values.acme.caBundle }}
{{- end }}
