name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - name: Make room for the build and the model servers
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - uses: Swatinem/rust-cache@v2
      - name: Fetch the real models and photos
        env:
          URL: ${{ secrets.TEST_DATA_URL }}
        run: |
          if [[ -n $URL ]]; then
            mkdir ../shared
            curl -fsSL "$URL" | tar -xz -C ../shared
          else
            # A fork has no secrets.
            echo SEGGATE_TEST_DATA=none >>"$GITHUB_ENV"
            echo "::warning::There is no secret TEST_DATA_URL, so the real_data tests are skipped (docs/development.md)."
          fi
      - run: PATH=$RUNNER_TEMP/bin:$PATH .ci/run
        env:
          CHROMIUM: google-chrome
      - run: scripts/check-servers

  image:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - name: Make room for CUDA's libraries
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Build, try and push
        env:
          TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker build --tag "$image" .
          docker run --rm "$image" predict inputs/test.png | grep -q star
          docker build --target video --tag "$image-video" .
          docker build --target gpu --tag "$image-gpu" .
          docker run --rm "$image-gpu" predict inputs/test.png | grep -q star
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"
          docker push "$image-video"
          docker push "$image-gpu"

  binaries:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      matrix:
        include:
          # Debian 12 has an older glibc than the runners, so that the binaries run on older systems too.
          - {runner: ubuntu-24.04, container: "rust:1-bookworm", platform: linux-x86_64}
          - {runner: ubuntu-24.04-arm, container: "rust:1-bookworm", platform: linux-aarch64}
          - {runner: macos-15, container: "", platform: macos-aarch64}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
      - name: Build and try
        run: |
          cargo build --release --locked
          target/release/seggate predict inputs/test.png | grep -q star
          cp target/release/seggate assets/Inter-LICENSE.txt scripts/install-onnxruntime .
          tar -czf "seggate-${{ matrix.platform }}.tar.gz" seggate install-onnxruntime LICENSE Inter-LICENSE.txt
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: seggate-*.tar.gz

  wheels:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          # This is the oldest Linux that ONNX Runtime's wheels take.
          manylinux: "2_28"
      - name: Try
        run: |
          pip install dist/*.whl
          seggate predict inputs/test.png --engine onnxruntime | grep -q star
          python -c 'import seggate; assert "star" in seggate.Model(engine="onnxruntime")("inputs/test.png").class_names'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl

  release:
    needs: [image, binaries, wheels]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum seggate-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes seggate-* SHA256SUMS
