# The KafkaCluster's name. Empty: the release's.
name: ""
labels: {}
annotations: {}

# Both empty: the operator's image at creation, then kept. One empty: klamm, or this chart's appVersion.
image:
  repository: ""
  tag: ""

# Everything below is the KafkaCluster's spec, which `kubectl explain kafkacluster.spec` describes.
# What is empty here has the operator's default.
replicas: 3
controllers: null
storage:
  size: 10Gi
resources: {}
rack: {}
listeners: []
security: {}
# Kafka's broker settings. Quote a number of more than 15 digits, which Helm would round.
config: {}
rollout: {}
rebalance: {}
podTemplate: {}
paused: false

# - {namespace: shop, prefix: shop.}
tenants: []

# - {name: orders, partitions: 12, replicationFactor: 3, config: {retention.ms: 604800000}}
topics: []
