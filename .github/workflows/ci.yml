name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # Root is for mounts and network namespaces. The lab needs cgroup v1, so Kubernetes has a job of its own.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run install lint test kafka clients monitoring faults fuzz bench

  kubernetes:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: helm/kind-action@v1
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run install
      # Called directly, the suite builds the optimised image that a release publishes.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" "KUBECONFIG=$HOME/.kube/config" tests/kubernetes
