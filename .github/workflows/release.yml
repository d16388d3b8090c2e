# Builds an archive and a wheel for each system and tries both. A tag such as v0.1.0 also drafts a release of them.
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
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    env:
      TARGET: ${{ matrix.target }}
      # Its TLS library would otherwise need an assembler on Windows.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" <(tr -d '\r' < Cargo.toml)
      # On Linux this builds in a container with an old glibc, so that the binary runs on older systems too.
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: "1.95"
          args: --release --out wheels
      - name: Pack the wheel's binary
        run: |
          name=promptscript-$TARGET
          mkdir "$name" dist
          python -m zipfile --extract wheels/*.whl unpacked
          install -m 755 unpacked/*.data/scripts/promptscript* "$name"
          cp LICENSE README.md CHANGELOG.md "$name"
          cp wheels/*.whl dist
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile --create "dist/$name.zip" "$name"
          else
            tar -czf "dist/$name.tar.gz" "$name"
          fi
      - name: Try the binary
        run: |
          binary=$PWD/promptscript-$TARGET/promptscript
          "$binary" init "$RUNNER_TEMP/trial"
          cd "$RUNNER_TEMP/trial"
          "$binary" run main.pscript --prompt "Buy oat milk"
          "$binary" test
      - name: Try the wheel
        run: |
          python -m pip install --no-index wheels/*.whl
          python python/tests/test_client.py
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum promptscript-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" promptscript-* SHA256SUMS --draft --verify-tag --generate-notes
