{{- define "portfire.selector" -}}
app.kubernetes.io/name: portfire
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "portfire.labels" -}}
{{ include "portfire.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A role and its binding. With no namespace they are cluster-wide. */}}
{{- define "portfire.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $.name | quote }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "portfire.labels" $.root | nindent 4 }}
  {{- if $.keep }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
{{- if eq . $kind }}
rules: {{- $.rules | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.account.name | quote }}, namespace: {{ $.account.namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}
