{{- $name := include "rsedge.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rsedge.metadata" . | nindent 2 }}
{{- range $namespace, $rules := include "rsedge.rules" . | fromYaml }}
{{- $role := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := include "rsedge.metadata" $ | fromYaml }}
{{- $_ := set $metadata "namespace" $namespace }}
{{- $metadata = empty $namespace | ternary (omit $metadata "namespace") $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
