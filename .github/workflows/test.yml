name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/tools
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: tools
        uses: ./.github/actions/tools
      - run: cargo clippy --locked --all-targets -- -D warnings
      # One failure does not hide the others.
      - run: bin/test
        if: ${{ !cancelled() && steps.tools.outcome == 'success' }}
      - run: .ci/install
        if: ${{ !cancelled() && steps.tools.outcome == 'success' }}
      - run: .ci/packages
        if: ${{ !cancelled() && steps.tools.outcome == 'success' }}
