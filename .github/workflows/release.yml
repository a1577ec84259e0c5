# Builds and checks the packages of every platform. For a tag, it attaches them to a draft release.
# It uploads nothing to PyPI, npm, crates.io or a Homebrew tap.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  REPOSITORY: ${{ github.server_url }}/${{ github.repository }}

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/tools
      - run: packaging/stamp "$REPOSITORY" "$GITHUB_REF"
      - run: bin/package --target ${{ matrix.target }}
      - run: .ci/tarball target/dist
      - run: .ci/upgrades target/dist target/dist
      - run: .ci/oldest-linux target/dist/*.tar.gz
        if: runner.os == 'Linux'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist/
          if-no-files-found: error

  release:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: target/parts
      # Every platform has made the npm front package, so one copy replaces another.
      - run: mkdir target/dist && find target/parts -type f -exec cp {} target/dist \;
      - run: packaging/formula "$REPOSITORY" target/dist >target/dist/chatloop-tools.rb
      # cargo-binstall reads the repository from this crate.
      - run: |
          packaging/stamp "$REPOSITORY" "$GITHUB_REF"
          cargo package --locked --no-verify --allow-dirty
          cp target/package/*.crate target/dist
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/dist/
      - if: github.ref_type == 'tag'
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
