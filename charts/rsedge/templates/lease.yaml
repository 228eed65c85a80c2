{{- /* rsedge would create it, but then it would outlive the release. */ -}}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "rsedge.metadata" . | nindent 2 }}
