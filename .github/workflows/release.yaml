# A tag such as v0.1.0 publishes the image and the chart to the repository's own registry, and makes
# a release with an image archive for each architecture and the files that install it.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  image:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    permissions:
      contents: read
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 xtask image --output "dist/rsedge-$ARCH.tar"
      - name: Check that it runs, and has the tag's version
        run: |
          version=${GITHUB_REF_NAME#v}
          docker load --input "dist/rsedge-$ARCH.tar"
          test "$(docker run --rm --pull never --cap-drop ALL "localhost/rsedge:$version" --version)" = "rsedge $version"
      - uses: actions/upload-artifact@v5
        with:
          name: image-${{ matrix.arch }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          pattern: image-*
          path: dist/
          merge-multiple: true
      - name: Push the image
        run: |
          version=${GITHUB_REF_NAME#v} image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            skopeo copy "oci-archive:dist/rsedge-$arch.tar" "docker://$image:$version-$arch"
          done
          docker buildx imagetools create --tag "$image:$version" "$image:$version-amd64" "$image:$version-arm64"
      - name: Push the chart, with that image as its default
        run: |
          IMAGE=ghcr.io/${GITHUB_REPOSITORY,,} yq --inplace '.image.repository = strenv(IMAGE)' charts/rsedge/values.yaml
          helm package charts/rsedge --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/rsedge-${GITHUB_REF_NAME#v}.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Make the release
        working-directory: dist
        run: |
          cp ../deploy/rsedge.yaml rsedge.yaml
          cp ../deploy/crds.yaml rsedge-crds.yaml
          cp ../deploy/k3s/rsedge.yaml rsedge-k3s.yaml
          sha256sum rsedge* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes rsedge* SHA256SUMS
