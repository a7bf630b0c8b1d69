name: Nightly matrix

on:
  schedule: # GitHub turns this off in a public repository after 60 days without activity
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
      - uses: actions/upload-artifact@v6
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
          fetch-depth: 0 # --bisect also searches the project's commits
          persist-credentials: false
      - uses: ./
        with:
          store: shard-${{ strategy.job-index }}
          downloads: true
      - uses: actions/download-artifact@v7
        with:
          name: lock
          path: ${{ env.FOLDER }}
      - uses: actions/cache/restore@v5
        with:
          path: ${{ env.FOLDER }}/.repro/history.sqlite
          key: repro-history-${{ github.run_id }}
          restore-keys: repro-history-
      # The report judges the checks. This job fails only if it could not run them all, so that
      # "Re-run failed jobs" repeats it after an outage.
      - name: Run the shard
        env:
          SHARD: ${{ matrix.shard }}
          RESULTS: ${{ runner.temp }}/shards/${{ strategy.job-index }}.json
          THROWAWAY: ${{ runner.environment == 'github-hosted' && '--throwaway' || '' }}
        run: |
          repro run -f "$FOLDER" --shard "$SHARD" --bisect --runtime docker --json "$RESULTS" \
            --artifacts-to "$RUNNER_TEMP/files" ${THROWAWAY:+"$THROWAWAY"} || true
          jq -e '.error == null and all(.results[]; .verdict != "broken")' "$RESULTS"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ strategy.job-index }}
          path: ${{ runner.temp }}/shards
          overwrite: true
      - name: Keep the coverage files, and others that the cases name
        uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: files-${{ strategy.job-index }}
          path: ${{ runner.temp }}/files
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
      - run: repro-keep-downloads

  report:
    needs: [plan, run]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      issues: write # only this job has it, and it runs no code of the project or its dependencies
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./
        with:
          store: ""
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - uses: actions/cache/restore@v5
        with:
          path: ${{ env.FOLDER }}/.repro/history.sqlite
          key: repro-history-${{ github.run_id }}
          restore-keys: repro-history-
      - name: Merge the shards, and compare with the last night
        run: >-
          repro report "$RUNNER_TEMP/shards" -f "$FOLDER" --markdown "$GITHUB_STEP_SUMMARY"
          --html "$RUNNER_TEMP/report/report.html" --junit "$RUNNER_TEMP/report/junit.xml"
          --json "$RUNNER_TEMP/report/results.json"
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: ${{ env.FOLDER }}/.repro/history.sqlite
          key: repro-history-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report
          path: ${{ runner.temp }}/report
          overwrite: true
      - name: Open, update or close the issue
        if: ${{ !cancelled() && (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch) }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: repro notify "$RUNNER_TEMP/report/results.json"
