name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make image
      - name: Pack
        env:
          ARCH: ${{ matrix.arch }}
        run: |
          test "$(dist/bin/cadenza --version)" = "cadenza ${GITHUB_REF_NAME#v}"
          mkdir dist/release
          cp LICENSE dist/bin/
          tar -C dist/bin -czf "dist/release/kubectl-alloc-linux-$ARCH.tar.gz" kubectl-alloc LICENSE
          tar -C dist/bin -czf "dist/release/cadenza-linux-$ARCH.tar.gz" cadenza cadenza-shim LICENSE
          mv dist/image.tar "dist/release/image-$ARCH.tar"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist/release

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --target x86_64-apple-darwin && rustup default 1.95
      - name: Build and pack the plugin
        run: |
          mkdir -p dist/release
          for pair in aarch64:arm64 x86_64:amd64; do
            target=${pair%:*}-apple-darwin
            cargo build --locked --release --bin kubectl-alloc --target "$target"
            tar -czf "dist/release/kubectl-alloc-darwin-${pair#*:}.tar.gz" LICENSE -C "target/$target/release" kubectl-alloc
          done
          target/aarch64-apple-darwin/release/kubectl-alloc validate --filename examples
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist/release

  publish:
    needs: [build, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      # The host of a container registry that accepts that token, such as GitHub's own.
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - uses: actions/download-artifact@v4
        with:
          path: dist/release
          merge-multiple: true
      - name: Log in
        run: |
          echo "IMAGE=${REGISTRY:?set the repository variable REGISTRY}/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Publish the image
        run: |
          for arch in amd64 arm64; do
            docker load --input "dist/release/image-$arch.tar"
            docker tag cadenza.local/cadenza:dev "$IMAGE:$VERSION-$arch"
            docker push "$IMAGE:$VERSION-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: Publish the chart
        run: |
          sed -i "s|cadenza.local/cadenza|$IMAGE|" charts/cadenza/{values.yaml,README.md}
          helm package charts/cadenza --version "$VERSION" --app-version "$VERSION" --destination dist/release
          helm push "dist/release/cadenza-$VERSION.tgz" "oci://$IMAGE/charts"
      - name: Publish the programs
        run: |
          sed -i "s|^version: .*|version: $VERSION|" integrations/helm/plugin.yaml
          tar -czf dist/release/integrations.tar.gz integrations
          cp integrations/schemas/*.json dist/release/
          cd dist/release
          ../../hack/krew-manifest "$GITHUB_REF_NAME" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" kubectl-alloc-*.tar.gz >alloc.yaml
          sha256sum -- *.tar.gz *.tgz *.json >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes -- *.tar.gz *.tgz *.json alloc.yaml SHA256SUMS
