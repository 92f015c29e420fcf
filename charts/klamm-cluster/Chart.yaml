apiVersion: v2
name: klamm-cluster
description: A cluster of Klamm, a Kafka-compatible broker. Needs the klamm-operator chart.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
