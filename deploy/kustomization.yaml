# The operator for all namespaces, as the chart installs it by default: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - namespace.yaml
  - operator.yaml
configurations:
  - image-fields.yaml
