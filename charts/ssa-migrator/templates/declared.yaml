{{- /*
The migrations and audits of the values.

Helm can't create an object together with its CRD, so the release that brings the CRD makes them by a hook. The next
upgrade adopts them as ordinary parts of the release. As Helm 3 does not update what it adopts, and no Helm
deletes what a hook made, that upgrade also makes each anew by a hook, and deletes those no longer wanted.
*/}}
{{- define "ssa-migrator.declaration" }}
---
apiVersion: ssa-migrator.io/v1alpha1
kind: {{ .kind }}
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
{{- /* Newer values are missing after `helm upgrade --reuse-values` from a chart that lacked them. */}}
{{- $wantsHooks := ne (toString .Values.migrationHooks) "false" }}
{{- $migrations := dict "kind" "ManagedFieldsMigration" "specs" .Values.migrations "api" "ssa-migrator.io/v1alpha1" }}
{{- $audits := dict "kind" "ManagedFieldsAudit" "specs" .Values.audits "api" "ssa-migrator.io/v1alpha1/ManagedFieldsAudit" }}

{{- range list $migrations $audits }}
  {{- $kind := .kind }}
  {{- $specs := .specs | default dict }}
  {{- $crdExists := $.Capabilities.APIVersions.Has .api }}

  {{- range $name, $spec := $specs }}
    {{- /* A migration that is made anew would approve every edit until then, so it keeps its first limit. */}}
    {{- if and $crdExists (eq $kind "ManagedFieldsMigration") (not (hasKey $spec "editsBefore")) }}
      {{- $live := lookup "ssa-migrator.io/v1alpha1" $kind "" $name }}
      {{- $isMadeAnew := eq (dig "metadata" "annotations" $marker "" $live) $release }}
      {{- with dig "spec" "editsBefore" "" $live | default ($isMadeAnew | ternary (dig "metadata" "creationTimestamp" "" $live) "") }}
        {{- $_ := set $spec "editsBefore" . }}
      {{- end }}
    {{- end }}
    {{- $annotations := dict }}
    {{- if and $wantsHooks $.Values.crds.enabled (not $crdExists) }}
      {{- $annotations = dict "helm.sh/hook" "post-install,post-upgrade" $marker $release }}
    {{- end }}
    {{- include "ssa-migrator.declaration" (dict "root" $ "kind" $kind "name" $name "spec" $spec "annotations" $annotations) }}
  {{- end }}

  {{- if and $crdExists $.Release.IsUpgrade }}
    {{- range (lookup "ssa-migrator.io/v1alpha1" $kind "" "").items }}
      {{- if eq (dig "metadata" "annotations" $marker "" .) $release }}
        {{- $spec := get $specs .metadata.name }}
        {{- $annotations := dict "helm.sh/hook" "post-upgrade" }}
        {{- if not (hasKey $specs .metadata.name) }}
          {{- $spec = .spec }}
          {{- if hasKey $spec "mode" }}
            {{- $_ := set $spec "mode" "DryRun" }}
          {{- end }}
          {{- $_ := set $annotations "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
        {{- end }}
        {{- include "ssa-migrator.declaration" (dict "root" $ "kind" $kind "name" .metadata.name "spec" $spec "annotations" $annotations) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
