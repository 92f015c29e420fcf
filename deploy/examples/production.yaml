# Three brokers that never share a host. Losing any one of them costs neither records nor service.
apiVersion: klamm.io/v1alpha1
kind: KafkaCluster
metadata:
  name: main
spec:
  # Named, so that an upgrade is a commit.
  image: klamm:0.1.0
  replicas: 3
  controllers: 3
  storage:
    # Add a storageClassName whose class has allowVolumeExpansion: true and reclaimPolicy: Retain.
    size: 200Gi
  resources:
    # Most of the memory is page cache, from which consumers that keep up are served.
    requests: {cpu: 1, memory: 4Gi}
    limits: {memory: 4Gi}
  listeners:
    - {name: clients, port: 9092, tls: {}, authentication: ScramSha512}
  rack:
    topologyKey: topology.kubernetes.io/zone
  config:
    # A week. Unlike log.retention.hours, this changes with no restart.
    log.retention.ms: 604800000
  rollout:
    # A restart that would take a partition offline waits for a person.
    unavoidableOutage: Block
  rebalance:
    throttleBytesPerSecond: 52428800
  podTemplate:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {klamm.io/cluster: main}
---
apiVersion: klamm.io/v1alpha1
kind: KafkaTopic
metadata:
  name: orders
spec:
  clusterRef: {name: main}
  partitions: 12
  replicationFactor: 3
  minInSyncReplicas: 2
---
# Its application mounts the Secret of the same name.
apiVersion: klamm.io/v1alpha1
kind: KafkaUser
metadata:
  name: checkout
spec:
  clusterRef: {name: main}
  acls:
    - {resource: Topic, name: orders, operations: [Read, Write]}
    - {resource: Group, name: checkout, operations: [Read]}
