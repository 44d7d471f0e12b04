{{- if .Values.drivers.create }}
{{- $name := .Values.drivers.serviceAccount }}
{{- range concat (.Values.namespaces | default list) (.Values.drivers.namespaces | default list) | uniq }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ quote . }}
  labels: {{- include "portfire.labels" $ | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/resource-policy" "keep") $.Values.drivers.annotations | toYaml | nindent 4 }}
{{- $grant := dict "root" $ "name" $name "namespace" . "account" (dict "name" $name "namespace" .) "keep" true }}
{{- include "portfire.grant" (set $grant "rules" (include "portfire.rules.driver" $)) }}
{{- end }}
{{- end }}
