apiVersion: klamm.io/v1alpha1
kind: KafkaCluster
metadata:
  name: main
  namespace: kafka
spec:
  replicas: 3
  storage:
    size: 50Gi
  listeners:
    - {name: clients, port: 9092, tls: {}, authentication: ScramSha512}
  tenants:
    - {namespace: shop, prefix: shop.}
