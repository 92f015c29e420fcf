apiVersion: v1
kind: Namespace
metadata:
  name: klamm
  labels:
    pod-security.kubernetes.io/enforce: restricted
