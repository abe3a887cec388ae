name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      # The tests run against Debian's packages, and make namespaces and mounts.
      image: rust:1.95-bookworm
      options: --privileged --init
    env:
      CARGO_INCREMENTAL: "0"
      CARGO_PROFILE_DEV_DEBUG: "false"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # tests/run takes actionlint and cargo-deny from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: tests/run
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: |
            target/test-run/*.log
            target/artifacts
