{{- $spec := dict -}}
{{- range $field, $value := omit .Values "global" "enabled" "name" "labels" "annotations" "image" -}}
{{- if $value }}{{ $_ := set $spec $field $value }}{{ end -}}
{{- end -}}
{{- if or .Values.image.repository .Values.image.tag -}}
{{- /* A tag of digits arrives as a float, which would print with an exponent. */ -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- $tag = ternary $tag (int64 $tag | toString) (kindIs "string" $tag) -}}
{{- $_ := set $spec "image" (printf "%s:%s" (.Values.image.repository | default "klamm") $tag) -}}
{{- end -}}
{{- $labels := dict
  "app.kubernetes.io/name" .Chart.Name
  "app.kubernetes.io/instance" .Release.Name
  "app.kubernetes.io/managed-by" .Release.Service -}}
apiVersion: klamm.io/v1alpha1
kind: KafkaCluster
metadata:
  name: {{ .Values.name | default .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge $labels (.Values.labels | default dict) | toYaml | nindent 4 }}
  {{- with .Values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- toYaml $spec | nindent 2 }}
