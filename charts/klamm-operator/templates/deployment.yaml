apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "klamm-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "klamm-operator.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "klamm-operator.selector" . | nindent 6 }}
  template:
    metadata:
      {{- /* Each cluster's NetworkPolicy admits the operator by its component. */}}
      labels: {{- merge (dict "klamm.io/component" "operator") (include "klamm-operator.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "klamm-operator.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "klamm-operator.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "klamm-operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/klamm-operator, run]
          env:
            - name: KLAMM_HTTP_HOST
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: KLAMM_IDENTITY
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: KLAMM_LEASE
              value: {{ include "klamm-operator.name" . }}
            {{- with .Values.watchNamespaces }}
            - name: KLAMM_NAMESPACES
              value: {{ join "," . | quote }}
            {{- end }}
            - name: KLAMM_IMAGE
              value: {{ include "klamm-operator.image" . | quote }}
            - name: KLAMM_LOG
              value: {{ .Values.logLevel | quote }}
            - name: KLAMM_LOG_FORMAT
              value: json
          ports:
            - name: health
              containerPort: 9404
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: health}
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
