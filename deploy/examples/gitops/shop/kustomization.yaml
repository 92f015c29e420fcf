# An application team's folder. It can declare only names that start with its prefix.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources:
  - topics.yaml
  - users.yaml
