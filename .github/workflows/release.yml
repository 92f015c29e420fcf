# On a tag such as v1.2.3, publishes the image for amd64 and arm64, and both charts.
#
# The variable REGISTRY says where, as HOST/PATH. The secrets REGISTRY_USER and REGISTRY_PASSWORD may push there.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  image:
    needs: checks
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the crates' version
        run: grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Build and push
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
          KLAMM_BUILDER: docker
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          USERNAME: ${{ secrets.REGISTRY_USER }}
        run: |
          image=$REGISTRY/klamm:${GITHUB_REF_NAME#v}-$ARCHITECTURE
          deploy/build-image "$image"
          docker login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    env:
      PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      USERNAME: ${{ secrets.REGISTRY_USER }}
    steps:
      - uses: actions/checkout@v4
      - name: Join the two images under one tag
        run: |
          image=$REGISTRY/klamm:${GITHUB_REF_NAME#v}
          docker login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Push the charts
        run: |
          version=${GITHUB_REF_NAME#v}
          helm registry login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          yq --inplace '.image.repository = strenv(REGISTRY) + "/klamm"' charts/klamm-operator/values.yaml
          for chart in klamm-operator klamm-cluster; do
            helm package "charts/$chart" --version "$version" --app-version "$version"
            helm push "$chart-$version.tgz" "oci://$REGISTRY/charts"
          done
