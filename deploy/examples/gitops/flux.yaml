# For Flux, which reads the conditions as they are.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: kafka-platform
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./platform
  interval: 10m
  timeout: 15m
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: kafka-shop
  namespace: flux-system
spec:
  dependsOn:
    - name: kafka-platform
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./shop
  interval: 10m
  timeout: 15m
  prune: true
  wait: true
