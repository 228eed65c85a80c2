{{/* The ConfigMaps of TCP and UDP services that are in use, as NAMESPACE/NAME by protocol. Read it with fromYaml. */}}
{{- define "rsedge.portMaps" -}}
{{- $maps := dict -}}
{{- range $protocol := list "tcp" "udp" -}}
  {{- $given := get $.Values.nginx $protocol | default dict -}}
  {{- if and $given.services $given.configMap -}}
    {{- fail (printf "nginx.%s has both services and a configMap. Keep one." $protocol) -}}
  {{- else if and $given.ports (not $given.configMap) -}}
    {{- fail (printf "nginx.%s.ports is for a configMap, and there is none. Name it, or use services." $protocol) -}}
  {{- else if $given.services -}}
    {{- $_ := set $maps $protocol (printf "%s/%s-%s" $.Release.Namespace (include "rsedge.name" $) $protocol) -}}
  {{- else if $given.configMap -}}
    {{- $_ := set $maps $protocol $given.configMap -}}
  {{- end -}}
{{- end -}}
{{- toYaml $maps -}}
{{- end }}

{{/* Their ports, by the name of the container port. Read it with fromYaml. */}}
{{- define "rsedge.mappedPorts" -}}
{{- $ports := dict -}}
{{- range $protocol := list "tcp" "udp" -}}
  {{- $given := get $.Values.nginx $protocol | default dict -}}
  {{- range concat (keys ($given.services | default dict)) ($given.ports | default list) -}}
    {{- $_ := set $ports (printf "%s-%d" $protocol (int .)) (dict "port" (int .) "udp" (eq $protocol "udp")) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $ports -}}
{{- end }}

{{/* Those and the entry points. Read it with fromYaml. */}}
{{- define "rsedge.allPorts" -}}
{{- merge (deepCopy .Values.entryPoints) (include "rsedge.mappedPorts" . | fromYaml) | toYaml -}}
{{- end }}
