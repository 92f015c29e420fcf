apiVersion: klamm.io/v1alpha1
kind: KafkaCluster
metadata:
  name: main
  namespace: kafka
spec:
  replicas: 3
  storage:
    size: 50Gi
  tenants:
    - {namespace: shop, prefix: shop.}
