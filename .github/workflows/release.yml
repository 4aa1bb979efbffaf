# For a tag vVERSION: builds, tests and publishes the tarball, the package, the image and the chart.
# actionlint accepts this file, but it has never run.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    # The package depends on this release's libraries, and the tarball carries them.
    container:
      image: debian:12
      options: --init
    steps:
      - uses: actions/checkout@v4
      - run: ./dev package
      - name: The tag is the program's version
        run: test "$(build/tfbell --version)" = "tfbell ${GITHUB_REF_NAME#v}"
      - run: apt-get install -y --no-install-recommends lintian
      - run: lintian --fail-on error build/tfbell_*.deb
      - run: ./dev test
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            build/tfbell-*.tar.gz
            build/tfbell_*.deb
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: release, path: dist}
      - name: Name the image and the chart
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >>"$GITHUB_ENV"
      - name: Build the image, and have it read its rule file
        run: |
          docker build -f conf/docker/Dockerfile -t "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$VERSION" .
          docker run --rm --read-only "$IMAGE:$VERSION" check
      - name: Package the chart, with that image as its default
        run: |
          sed -i "s|^  repository: tfbell\$|  repository: $IMAGE|" conf/helm/tfbell/values.yaml
          helm lint --strict --kube-version 1.30.0 conf/helm/tfbell
          helm package conf/helm/tfbell --destination dist
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE:$VERSION"
          helm push "dist/tfbell-$VERSION.tgz" "$CHARTS"
          (cd dist && sha256sum tfbell* >SHA256SUMS)
          digest=$(docker inspect --format '{{index .RepoDigests 0}}' "$IMAGE:$VERSION")
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --title "tfbell $VERSION" \
            --notes "The image is \`$digest\`, and the chart is \`$CHARTS/tfbell\`."
