# One small broker, for kind, k3d or minikube. Clients in the same namespace connect to dev-bootstrap:9092.
apiVersion: klamm.io/v1alpha1
kind: KafkaCluster
metadata:
  name: dev
spec:
  replicas: 1
  storage:
    size: 2Gi
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  config:
    auto.create.topics.enable: true
    log.retention.hours: 24
  topics:
    - {name: events, partitions: 3}
