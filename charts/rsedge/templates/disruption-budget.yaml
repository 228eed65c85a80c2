{{- if and (eq .Values.kind "Deployment") .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rsedge.metadata" . | nindent 2 }}
spec:
  {{- omit .Values.podDisruptionBudget "enabled" | default (dict "maxUnavailable" 1) | toYaml | nindent 2 }}
  selector:
    matchLabels:
      {{- include "rsedge.selector" . | nindent 6 }}
{{- end }}
