# Becomes the user shop.checkout, and the Secret checkout for its application to mount.
apiVersion: klamm.io/v1alpha1
kind: KafkaUser
metadata:
  name: checkout
spec:
  clusterRef: {name: main, namespace: kafka}
  acls:
    - {resource: Topic, name: shop., patternType: Prefix, operations: [Read, Write]}
    - {resource: Group, name: shop.checkout, operations: [Read]}
  quotas:
    producerByteRate: 10485760
