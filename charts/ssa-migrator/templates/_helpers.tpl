{{- define "ssa-migrator.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Leaves room for the suffixes that some objects add. */}}
{{- define "ssa-migrator.fullname" -}}
{{- $name := include "ssa-migrator.name" . -}}
{{- $default := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{ .Values.fullnameOverride | default $default | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "ssa-migrator.selectorLabels" -}}
app.kubernetes.io/name: {{ include "ssa-migrator.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ssa-migrator.labels" -}}
{{ include "ssa-migrator.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The name, namespace and labels of a namespaced object. */}}
{{- define "ssa-migrator.metadata" -}}
name: {{ include "ssa-migrator.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ssa-migrator.labels" . | nindent 2 }}
{{- end }}

{{- define "ssa-migrator.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "ssa-migrator.fullname" .) }}
{{- else -}}
{{ required "set serviceAccount.name, since serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{/* The admission policy's apiVersion, or nothing if it is off or the server lacks the API. */}}
{{- define "ssa-migrator.policyVersion" -}}
{{- if not .Values.admissionPolicy.enabled -}}
{{- else if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/ValidatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end -}}
{{- end }}

{{/* A role with its binding to the operator. Takes root, suffix, rules and, for a Role, namespace. */}}
{{- define "ssa-migrator.role" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
{{- range list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ include "ssa-migrator.fullname" $.root }}{{ $.suffix }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "ssa-migrator.labels" $.root | nindent 4 }}
{{- if eq . $kind }}
rules:
  {{- $.rules | trim | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "ssa-migrator.fullname" $.root }}{{ $.suffix }}
subjects:
  - kind: ServiceAccount
    name: {{ include "ssa-migrator.serviceAccount" $.root }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
