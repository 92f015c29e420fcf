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
