name: Bisect

on:
  workflow_dispatch:
    inputs:
      target:
        description: A script, a pytest file or a case's folder
        required: true
      package:
        description: The package whose releases to search, or python
      repo:
        description: A git address, or . for this repository, whose commits to search
      good:
        description: A release that passes, or with no package a commit
      bad:
        description: A release that fails, or with no package a commit
      environment:
        description: The matrix's environment to start from
      cell:
        description: Which of its cells, if they differ in more than this package
      check:
        description: Only this check

permissions:
  contents: read

env:
  FOLDER: "." # where matrix.yaml is

jobs:
  bisect:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a project may take its version from tags
          persist-credentials: false
      - uses: ./
        with:
          downloads: true
      - name: Bisect
        shell: bash
        env: # as variables, so that the shell never reads an input as code
          TARGET: ${{ inputs.target }}
          PACKAGE: ${{ inputs.package }}
          REPO: ${{ inputs.repo }}
          GOOD: ${{ inputs.good }}
          BAD: ${{ inputs.bad }}
          ENVIRONMENT: ${{ inputs.environment }}
          CELL: ${{ inputs.cell }}
          CHECK: ${{ inputs.check }}
        run: >-
          repro bisect -f "$FOLDER" --runtime docker --json "$RUNNER_TEMP/bisect.json"
          ${PACKAGE:+--package "$PACKAGE"} ${REPO:+--repo "$REPO"}
          ${GOOD:+--good "$GOOD"} ${BAD:+--bad "$BAD"} ${ENVIRONMENT:+--environment "$ENVIRONMENT"}
          ${CELL:+--cell "$CELL"} ${CHECK:+--check "$CHECK"} -- "$TARGET" | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: bisect
          path: ${{ runner.temp }}/bisect.json
          overwrite: true
      - run: repro-keep-downloads
