apiVersion: v2
name: klamm-operator
description: The Kubernetes operator for Klamm, a Kafka-compatible broker
type: application
version: 0.1.0
appVersion: 0.1.0
# For quantities in validation rules, and the pod index label.
kubeVersion: ">=1.29.0-0"
