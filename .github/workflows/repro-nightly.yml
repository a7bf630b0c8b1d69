name: Nightly matrix

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night is compared with the one before, so two must not overlap.
concurrency: repro-nightly-${{ github.ref }}

env:
  FOLDER: "." # where matrix.yaml is
  SHARDS: 4 # at most

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a project may take its version from tags
          persist-credentials: false
      - uses: ./
      # If one environment cannot be locked, this job fails, and the others still run.
      - name: Pick up new releases
        run: repro lock -f "$FOLDER" --upgrade --runtime docker
      - id: plan
        name: Split the matrix
        if: ${{ !cancelled() }}
        run: repro plan -f "$FOLDER" --shards "$SHARDS" --json - | jq -r '"shards=\(.shards // "")"' >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: lock
          path: ${{ env.FOLDER }}/matrix.lock
          overwrite: true

  run:
    needs: plan
    if: ${{ !cancelled() && needs.plan.outputs.shards != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./
        with:
          store: shard-${{ strategy.job-index }}
      - uses: actions/download-artifact@v5
        with:
          name: lock
          path: ${{ env.FOLDER }}
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.FOLDER }}/.repro/history.sqlite
          key: repro-history-${{ github.run_id }}
          restore-keys: repro-history-
      - name: Run the shard
        continue-on-error: true # the report judges the whole, and fails if a shard is missing
        env:
          SHARD: ${{ matrix.shard }}
          RESULTS: ${{ runner.temp }}/shards/${{ strategy.job-index }}.json
        run: repro run -f "$FOLDER" --shard "$SHARD" --bisect --runtime docker --json "$RESULTS"
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ strategy.job-index }}
          path: ${{ runner.temp }}/shards
          overwrite: true

  report:
    needs: [plan, run]
    if: ${{ !cancelled() && needs.plan.outputs.shards != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./
        with:
          store: ""
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.FOLDER }}/.repro/history.sqlite
          key: repro-history-${{ github.run_id }}
          restore-keys: repro-history-
      - name: Merge the shards, and compare with the last night
        run: >-
          repro report "$RUNNER_TEMP/shards" -f "$FOLDER" --markdown "$GITHUB_STEP_SUMMARY"
          --html "$RUNNER_TEMP/report/report.html" --junit "$RUNNER_TEMP/report/junit.xml"
          --json "$RUNNER_TEMP/report/results.json"
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: ${{ env.FOLDER }}/.repro/history.sqlite
          key: repro-history-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: ${{ runner.temp }}/report
          overwrite: true
