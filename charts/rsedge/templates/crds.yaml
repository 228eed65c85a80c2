{{- /*
Deleting a CRD deletes its objects in every namespace, so these must never belong to the release: an upgrade deletes
what the release once had, keep policy or not, if another installer has replaced it since. Nor can they go in crds/,
where Helm 4 overwrites those that exist or fails on them.

So on a cluster, the missing ones are created as hooks. `helm template` sees no cluster and renders them all, as plain
objects, because Argo CD deletes a hook before it runs it again.
*/}}
{{- if .Values.traefik.crds }}
{{- $annotations := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
  {{- $_ := set $annotations "helm.sh/hook" "pre-install,pre-upgrade" }}
{{- end }}
{{- range $group := include "rsedge.traefikGroups" . | fromJsonArray }}
{{- range $.Files.Get "traefik-crds.json" | fromJsonArray }}
{{- $name := printf "%s.%s" .spec.names.plural $group }}
{{- if not (lookup .apiVersion .kind "" $name) }}
{{- $_ := set .spec "group" $group }}
---
{{ set . "metadata" (dict "name" $name "annotations" $annotations) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
