apiVersion: klamm.io/v1alpha1
kind: KafkaTopic
metadata:
  name: orders
spec:
  clusterRef: {name: main, namespace: kafka}
  topicName: shop.orders
  partitions: 12
  replicationFactor: 3
  minInSyncReplicas: 2
  config:
    retention.ms: 2592000000
---
apiVersion: klamm.io/v1alpha1
kind: KafkaTopic
metadata:
  name: prices
spec:
  clusterRef: {name: main, namespace: kafka}
  topicName: shop.prices
  partitions: 3
  config:
    cleanup.policy: compact
    min.cleanable.dirty.ratio: 0.2
  # It can be built again from its source, so removing this manifest may delete it.
  deletionPolicy: Delete
