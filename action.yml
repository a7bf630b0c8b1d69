name: Set up repro-matrix
description: Installs the repro command, and keeps its store between runs. It leaves the job's Python alone.

inputs:
  store:
    description: A name for this job's copy of the store. If it is empty, none is kept.
    default: ${{ github.job }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false
    - id: install
      name: Install repro-matrix
      shell: bash
      env:
        SOURCE: "${{ github.action_path }}" # as pip takes it
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/repro-matrix"
        "$RUNNER_TEMP/repro-matrix/bin/pip" install --quiet "${SOURCE:?say in action.yml where repro-matrix comes from}"
        mkdir -p "$RUNNER_TEMP/repro-bin"
        ln -sf "$RUNNER_TEMP/repro-matrix/bin/repro" "$RUNNER_TEMP/repro-bin/repro"
        echo "$RUNNER_TEMP/repro-bin" >> "$GITHUB_PATH"
        echo "REPRO_HOME=$RUNNER_TEMP/repro-store" >> "$GITHUB_ENV"
        echo "week=$(date +%G-%V)" >> "$GITHUB_OUTPUT"
    # A new copy each night would crowd out the repository's other caches.
    - name: Keep the store, saved once a week
      if: inputs.store != ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/repro-store
        key: repro-store-${{ runner.arch }}-${{ inputs.store }}-${{ steps.install.outputs.week }}
        restore-keys: repro-store-${{ runner.arch }}-${{ inputs.store }}-
