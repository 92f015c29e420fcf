{{/* What the operator may do in each namespace that it watches. */}}
{{- define "klamm-operator.namespaceRules" -}}
- apiGroups: [klamm.io]
  resources: [kafkaclusters/status, kafkatopics/status, kafkausers/status]
  verbs: [patch]
# Some clusters ask for this before an owner reference may block its owner's deletion.
- apiGroups: [klamm.io]
  resources: [kafkaclusters/finalizers]
  verbs: [update]
# A StatefulSet is deleted, without its pods, to enlarge its claim template.
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, patch]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [get, create, patch, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch]
# A pod is annotated, so that its kubelet delivers a new certificate at once.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list, watch, patch, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end -}}

{{/* What it may do everywhere, even with a list of namespaces. */}}
{{- define "klamm-operator.clusterRules" -}}
# A namespace that is being deleted loses its Roles first, and the finalizers in it must still be removed.
- apiGroups: [klamm.io]
  resources: [kafkaclusters]
  verbs: [get, list, watch]
- apiGroups: [klamm.io]
  resources: [kafkatopics, kafkausers]
  verbs: [get, list, watch, patch]
# To tell why a resource is being deleted.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [kafkatopics.klamm.io, kafkausers.klamm.io]
  verbs: [get]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# For the zone of each broker, and the address of its node port.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
{{- end -}}

{{/* Binds a role to the operator. Takes root and kind, and perhaps namespace and suffix. */}}
{{- define "klamm-operator.binding" -}}
{{- $name := printf "%s%s" (include "klamm-operator.name" .root) (.suffix | default "") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "klamm-operator.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "klamm-operator.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}
