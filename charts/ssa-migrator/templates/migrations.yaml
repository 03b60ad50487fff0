{{- /*
Helm can't create an object together with its CRD, so a first install makes the migrations by a hook. The next
upgrade adopts them as ordinary parts of the release. As Helm 3 does not update what it adopts, and no Helm
deletes what a hook made, that upgrade also makes each anew by a hook, and deletes those no longer wanted.
*/}}
{{- define "ssa-migrator.migration" }}
---
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: {{ quote .name }}
  labels:
    {{- include "ssa-migrator.labels" .root | nindent 4 }}
  annotations:
    meta.helm.sh/release-name: {{ quote .root.Release.Name }}
    meta.helm.sh/release-namespace: {{ quote .root.Release.Namespace }}
    {{- range $key, $value := .annotations }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}

{{- $marker := "ssa-migrator.io/first-install" }}
{{- $release := print .Release.Namespace "/" .Release.Name }}
{{- /* Missing after `helm upgrade --reuse-values` from a chart that lacked it. */}}
{{- $wantsHooks := ne (toString .Values.migrationHooks) "false" }}
{{- $crdExists := .Capabilities.APIVersions.Has "ssa-migrator.io/v1alpha1" }}

{{- range $name, $spec := .Values.migrations }}
  {{- $annotations := dict }}
  {{- if and $wantsHooks $.Values.crds.enabled (not $crdExists) }}
    {{- $annotations = dict "helm.sh/hook" "post-install,post-upgrade" $marker $release }}
  {{- end }}
  {{- include "ssa-migrator.migration" (dict "root" $ "name" $name "spec" $spec "annotations" $annotations) }}
{{- end }}

{{- if and $crdExists .Release.IsUpgrade }}
  {{- range (lookup "ssa-migrator.io/v1alpha1" "ManagedFieldsMigration" "" "").items }}
    {{- if eq (dig "metadata" "annotations" $marker "" .) $release }}
      {{- $spec := get $.Values.migrations .metadata.name }}
      {{- $annotations := dict "helm.sh/hook" "post-upgrade" }}
      {{- if not $spec }}
        {{- $spec = set .spec "mode" "DryRun" }}
        {{- $_ := set $annotations "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
      {{- end }}
      {{- include "ssa-migrator.migration" (dict "root" $ "name" .metadata.name "spec" $spec "annotations" $annotations) }}
    {{- end }}
  {{- end }}
{{- end }}
