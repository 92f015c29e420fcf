# For Argo CD, which also needs deploy/argocd/argocd-cm.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: kafka-platform
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/infrastructure.git
    targetRevision: main
    path: platform
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: {prune: true, selfHeal: true}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: kafka-shop
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/infrastructure.git
    targetRevision: main
    path: shop
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: {prune: true, selfHeal: true}
