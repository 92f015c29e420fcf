{{- $name := include "klamm-operator.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "klamm-operator.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "klamm-operator.labels" . | nindent 4 }}
rules:
  {{- include "klamm-operator.clusterRules" . | nindent 2 }}
  {{- if not .Values.watchNamespaces }}
  {{- include "klamm-operator.namespaceRules" . | nindent 2 }}
  {{- end }}
---
{{ include "klamm-operator.binding" (dict "root" . "kind" "ClusterRole") }}
{{- range $namespace := .Values.watchNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "klamm-operator.labels" $ | nindent 4 }}
rules: {{- include "klamm-operator.namespaceRules" $ | nindent 2 }}
---
{{ include "klamm-operator.binding" (dict "root" $ "kind" "Role" "namespace" $namespace) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "klamm-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
{{ include "klamm-operator.binding" (dict "root" . "kind" "Role" "namespace" .Release.Namespace "suffix" "-election") }}
{{- if .Values.rbac.aggregate }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}
  labels: {{- include "klamm-operator.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [klamm.io]
    resources: [kafkaclusters, kafkaclusters/scale, kafkatopics, kafkausers]
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
