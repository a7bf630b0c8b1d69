name: Set up repro-matrix
description: Installs the repro command, and keeps its store between runs. It leaves the job's Python alone.

inputs:
  store:
    description: A name for this job's copy of the store on a hosted runner. If it is empty, none is kept.
    default: ${{ github.job }}
  downloads:
    description: >-
      With true, that copy also holds the wheels that Docker downloads. The job's last step must then run
      repro-keep-downloads.
    default: "false"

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
        bin="$RUNNER_TEMP/repro-bin" venv="$RUNNER_TEMP/repro-matrix"
        mkdir -p "$bin"
        printf '#!/usr/bin/env bash\n' | tee "$bin/repro" > "$bin/repro-keep-downloads"
        # That Python finds its own library only in a hosted runner's tool cache.
        if [[ $PYTHON != /opt/hostedtoolcache/* ]]; then
          export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
          printf 'export LD_LIBRARY_PATH=%q\n' "$LD_LIBRARY_PATH" >> "$bin/repro"
        fi
        "$PYTHON" -m venv "$venv"
        "$venv/bin/pip" install --quiet "${SOURCE:?say in action.yml where repro-matrix comes from}"
        printf 'exec %q "$@"\n' "$venv/bin/repro" >> "$bin/repro"
        chmod +x "$bin"/*
        echo "$bin" >> "$GITHUB_PATH"
        echo "week=$(date +%G-%V)" >> "$GITHUB_OUTPUT"
        # A runner of your own keeps its usual store. A hosted one is promised 14 GB of disk.
        if [[ $RUNNER_ENVIRONMENT == github-hosted ]]; then
          echo "REPRO_HOME=$RUNNER_TEMP/repro-store" >> "$GITHUB_ENV"
          echo "REPRO_BUDGET=${REPRO_BUDGET:-8GiB}" >> "$GITHUB_ENV"
        fi
    # A new copy each night would crowd out the repository's other caches.
    - name: Keep the store, saved once a week
      if: runner.environment == 'github-hosted' && inputs.store != ''
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/repro-store
        key: repro-store-${{ runner.arch }}-${{ inputs.store }}-${{ steps.install.outputs.week }}
        restore-keys: repro-store-${{ runner.arch }}-${{ inputs.store }}-
    - id: downloads
      name: Put Docker's downloads in the store
      if: runner.environment == 'github-hosted' && inputs.store != '' && inputs.downloads == 'true'
      shell: bash
      run: |
        mkdir -p "$REPRO_HOME/volume"
        docker volume create --label repro-matrix.kind=store \
          --opt type=none --opt o=bind --opt "device=$REPRO_HOME/volume" repro-matrix-store
        # Containers write there as root. All of a repository's caches must fit in 10 GB.
        cat >> "$RUNNER_TEMP/repro-bin/repro-keep-downloads" <<'END'
        set -e
        sudo chown -hR "$(id -u)" "${REPRO_HOME:?}/volume"
        if (( $(du -sm "$REPRO_HOME/volume" | cut -f1) > 4096 )); then rm -rf "$REPRO_HOME/volume"; fi
        END
