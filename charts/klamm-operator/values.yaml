# One image holds the operator and the broker. A new KafkaCluster that names no image gets this one.
image:
  repository: klamm
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pod. Brokers take theirs from the KafkaCluster's podTemplate.
imagePullSecrets: []

crds:
  # Installs and upgrades the KafkaCluster definition. Uninstalling the chart keeps it, and every cluster.
  install: true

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
