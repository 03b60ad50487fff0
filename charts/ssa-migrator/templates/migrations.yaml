{{- $crdIsNew := and .Values.crds.enabled (not (.Capabilities.APIVersions.Has "ssa-migrator.io/v1alpha1")) }}
{{- range $name, $spec := .Values.migrations }}
---
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "ssa-migrator.labels" $ | nindent 4 }}
  {{- if $crdIsNew }}
  # Helm can't create an object together with its CRD, so this once it is a hook. The other two annotations
  # let the next upgrade adopt it as an ordinary part of the release.
  annotations:
    helm.sh/hook: post-install,post-upgrade
    meta.helm.sh/release-name: {{ $.Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
