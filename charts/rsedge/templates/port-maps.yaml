{{- range $protocol := list "tcp" "udp" }}
{{- with dig $protocol "services" dict $.Values.nginx }}
{{- $metadata := include "rsedge.metadata" $ | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- set $metadata "name" (printf "%s-%s" $metadata.name $protocol) | toYaml | nindent 2 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
