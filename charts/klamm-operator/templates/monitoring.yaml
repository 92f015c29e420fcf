{{- $values := .Values.monitoring }}
{{- $name := include "klamm-operator.name" . }}
{{- $labels := merge (include "klamm-operator.labels" . | fromYaml) ($values.labels | default dict) }}
{{- $auto := .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor" }}
{{- $wanted := list "true" (ternary "auto" "true" $auto) }}

{{- if has (toString $values.podMonitors) $wanted }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-brokers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  namespaceSelector: {{ ternary (dict "any" true) (dict "matchNames" .Values.watchNamespaces) (empty .Values.watchNamespaces) | toJson }}
  selector:
    matchLabels:
      klamm.io/component: kafka
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $values.interval | quote }}
      relabelings:
        - {targetLabel: job, replacement: klamm}
        - {targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
        - {targetLabel: klamm_cluster, sourceLabels: [__meta_kubernetes_pod_label_klamm_io_cluster]}
        {{- if $values.strimziLabels }}
        - {targetLabel: kubernetes_pod_name, sourceLabels: [__meta_kubernetes_pod_name]}
        - {targetLabel: strimzi_io_cluster, sourceLabels: [klamm_cluster]}
        - {targetLabel: strimzi_io_name, sourceLabels: [klamm_cluster], replacement: "${1}-kafka"}
        - {targetLabel: strimzi_io_kind, replacement: Kafka}
        {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "klamm-operator.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: health
      interval: {{ $values.interval | quote }}
      # A resource's series keep that resource's namespace.
      honorLabels: true
      relabelings:
        - {targetLabel: job, replacement: klamm-operator}
        - {targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}

{{- if has (toString $values.alerts) $wanted }}
{{- $groups := list }}
{{- range $file := list "cluster" "operator" (ternary "consumers" "" ($values.consumerAlerts | default false)) | compact }}
{{- $rules := $.Files.Get (printf "files/alerts/%s.yaml" $file) | replace "docs/runbook.md" $values.runbookUrl }}
{{- $groups = concat $groups (fromYaml $rules).groups }}
{{- end }}
{{- range $group := $groups }}
{{- $kept := list }}
{{- range $group.rules }}
{{- if not (has .alert ($values.disabledAlerts | default list)) }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}

{{- if has (toString $values.dashboards) $wanted }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboards
  namespace: {{ $values.dashboardNamespace | default .Release.Namespace | quote }}
  labels: {{- merge (include "klamm-operator.labels" . | fromYaml) ($values.dashboardLabels | default dict) | toYaml | nindent 4 }}
data: {{- (.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
