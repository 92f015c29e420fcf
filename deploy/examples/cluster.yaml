# Three brokers and one topic. Clients in the same namespace connect to main-bootstrap:9092.
apiVersion: klamm.io/v1alpha1
kind: KafkaCluster
metadata:
  name: main
spec:
  replicas: 3
  storage:
    size: 10Gi
  topics:
    - name: orders
      partitions: 6
      replicationFactor: 3
      minInSyncReplicas: 2
