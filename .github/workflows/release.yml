# Builds the Linux binaries, the container images and the Python package. A tag such as v0.1.0 also attaches them to a
# draft release, which a person publishes.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    name: Check that the versions agree
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.read.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: read
        run: |
          version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
          agrees() { [[ $2 == "$version" ]] || { echo "::error::$1 has version $2, and Cargo.toml has $version"; exit 1; }; }
          agrees "The Python package" "$(sed -n 's/^version = "\(.*\)"$/\1/p' sdk/python/pyproject.toml)"
          agrees "The chart" "$(sed -n 's/^appVersion: //p' deploy/Chart.yaml)"
          if [[ $GITHUB_REF_TYPE == tag ]]; then agrees "The tag" "${GITHUB_REF_NAME#v}"; fi
          echo "version=$version" >>"$GITHUB_OUTPUT"

  binary:
    name: Binary for ${{ matrix.architecture }}
    needs: version
    strategy:
      matrix:
        # A binary needs a glibc as new as the one that it was built on, so these are the older runners.
        include:
          - { architecture: x86_64, runner: ubuntu-22.04 }
          - { architecture: aarch64, runner: ubuntu-22.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      VERSION: ${{ needs.version.outputs.version }}
      NAME: offcut-${{ needs.version.outputs.version }}-linux-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build
        run: |
          toolchain=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$toolchain" --profile minimal
          cargo "+$toolchain" build --release --locked --bin offcut
          test "$(target/release/offcut --version)" = "offcut $VERSION"
      - name: Pack
        run: |
          mkdir dist "$NAME"
          cp target/release/offcut LICENSE README.md "$NAME"
          tar --create --gzip --file "dist/$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.architecture }}
          path: dist/
          if-no-files-found: error

  image:
    name: Image for ${{ matrix.architecture }}
    needs: version
    strategy:
      matrix:
        include:
          - { architecture: x86_64, runner: ubuntu-24.04 }
          - { architecture: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      VERSION: ${{ needs.version.outputs.version }}
      NAME: offcut-${{ needs.version.outputs.version }}-image-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build
        run: |
          docker build --tag "offcut:$VERSION" .
          test "$(docker run --rm "offcut:$VERSION" --version)" = "offcut $VERSION"
      - name: Pack
        run: |
          mkdir dist
          docker save "offcut:$VERSION" | gzip >"dist/$NAME.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.architecture }}
          path: dist/
          if-no-files-found: error

  python:
    name: Python package
    needs: version
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - name: Build
        run: |
          python -m pip install build
          python -m build --outdir dist sdk/python
          python -m pip install dist/*.whl
          python -c 'from offcut import Client'
      - uses: actions/upload-artifact@v4
        with:
          name: python
          path: dist/
          if-no-files-found: error

  release:
    name: Draft the release
    if: github.ref_type == 'tag'
    needs: [binary, image, python]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Attach the files and their checksums
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum offcut-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes offcut-* SHA256SUMS
