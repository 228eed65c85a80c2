{{- define "rsedge.args" -}}
{{- $class := include "rsedge.class" . | fromYaml -}}
{{- $publish := include "rsedge.publish" . | fromYaml -}}
{{- $listeners := include "rsedge.listeners" . | fromYaml -}}
- run
{{- range $name, $entryPoint := .Values.entryPoints }}
- --listen={{ $name }}=:{{ get $listeners $name }}{{ if $entryPoint.tls }}/tls{{ end }}
{{- if $entryPoint.httpsRedirect }}
- --https-redirect={{ $name }}={{ $.Values.entryPoints.websecure.port }}
{{- end }}
{{- with $entryPoint.trustedProxies }}
- {{ printf "--trusted-proxies=%s=%s" $name (join "," .) | quote }}
{{- end }}
{{- with $entryPoint.proxyProtocol }}
- {{ printf "--proxy-protocol=%s=%s" $name (join "," .) | quote }}
{{- end }}
{{- end }}
- --admin-addr=:{{ .Values.adminPort }}
- --ingress-class={{ join "," $class.served }}
- --serve-classless={{ $class.classless }}
{{- with .Values.namespaces }}
- --namespace={{ join "," . }}
{{- end }}
{{- with $publish.addresses }}
- {{ printf "--publish-address=%s" (join "," .) | quote }}
{{- end }}
{{- with $publish.service }}
- --publish-service={{ . }}
{{- end }}
{{- with $publish.pods }}
- --publish-pods={{ . }}
{{- end }}
- --lease-name={{ include "rsedge.name" . }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
