# One image holds the operator and the broker. A new KafkaCluster that names no image gets this one.
image:
  repository: klamm
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pod. Brokers take theirs from the KafkaCluster's podTemplate.
imagePullSecrets: []

# One leads, and the others stand by. Brokers serve without any.
replicas: 1

# Empty: all namespaces. A list must hold the clusters' namespaces and their tenants', and they must exist.
watchNamespaces: []

crds:
  # Installs and upgrades the definitions. Uninstalling the chart keeps them, and every cluster.
  install: true

rbac:
  # Adds Klamm's resources to the built-in roles view, edit and admin.
  aggregate: true

monitoring:
  # Each is true, false, or auto: true where the Prometheus operator's definitions exist.
  podMonitors: auto
  alerts: auto
  dashboards: auto
  # On the PodMonitors and the PrometheusRule, for Prometheus to select them by, such as `release: prometheus`.
  labels: {}
  interval: 30s
  # Adds the labels that Strimzi's dashboards and rules filter on.
  strimziLabels: false
  # Adds the alerts on consumer groups that stall or fall behind.
  consumerAlerts: false
  # Names of alerts to leave out.
  disabledAlerts: []
  # Where your copy of the runbook is.
  runbookUrl: docs/runbook.md
  # What Grafana's sidecar looks for, and where. Empty: the release's namespace.
  dashboardLabels: {grafana_dashboard: "1"}
  dashboardNamespace: ""

# A filter such as "debug" or "info,kube=debug".
logLevel: info

resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 256Mi

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
