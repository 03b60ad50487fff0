{{- /* In templates/, because Helm never upgrades what is in crds/. */}}
{{- if .Values.crds.enabled }}
{{- range list "files/crd.yaml" "files/audit-crd.yaml" }}
{{- $crd := $.Files.Get . | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "ssa-migrator.labels" $ | fromYaml) }}
{{- if $.Values.crds.keep }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
