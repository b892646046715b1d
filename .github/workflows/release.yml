name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl, program: tenure }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, program: tenure }
          - { os: macos-15-intel, target: x86_64-apple-darwin, program: tenure }
          - { os: macos-15, target: aarch64-apple-darwin, program: tenure }
          - { os: windows-2025, target: x86_64-pc-windows-msvc, program: tenure.exe }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
      PROGRAM: ${{ matrix.program }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo CC=musl-gcc >> "$GITHUB_ENV"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --locked --release --package tenure --target "$TARGET"
      - name: Try it and pack it
        run: |
          mkdir package
          cp "target/$TARGET/release/$PROGRAM" LICENSE package
          test "$("package/$PROGRAM" --version)" = "tenure ${GITHUB_REF_NAME#v}"
          "package/$PROGRAM" check examples/tug-of-war --fail-on never | grep -F double-ownership
          "package/$PROGRAM" man package/man
          tar -czf "tenure-$TARGET.tar.gz" -C package "$PROGRAM" LICENSE man
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: tenure-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - working-directory: dist
        run: |
          sha256sum tenure-*.tar.gz > SHA256SUMS
          ../packaging/krew.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" > tenure.yaml
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
