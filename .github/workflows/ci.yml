name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: make run, make test and make test-all
        run: sudo --preserve-env env "PATH=$PATH" .ci/run # some tests make namespaces and start an engine
        env:
          REPRO_PULL: missing
      - name: Keep the logs
        if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: logs
          path: .repro/runs
          include-hidden-files: true
