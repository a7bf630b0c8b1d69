set -e
cd "$(dirname "$0")"
export SSL_CERT_FILE=/build/ca.pem UV_CONFIG_FILE=/build/uv.toml UV_PYTHON=/opt/python/bin/python
export UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy UV_NO_CACHE=1 UV_HTTP_TIMEOUT=180
{
    echo 'index-strategy = "unsafe-first-match"'
    for url in $PIP_EXTRA_INDEX_URL; do printf '[[index]]\nurl = "%s"\nexclude-newer = false\n' "$url"; done
    for url in $PIP_INDEX_URL; do printf '[[index]]\nurl = "%s"\ndefault = true\n' "$url"; done
} > uv.toml

uv_once() {
    status=0
    ./uv "$@" 2> uv.log || status=$?
    cat uv.log >&2
    return "$status"
}

# uv retries what the index refuses or cuts short, but not a file that arrives damaged.
uv() {
    uv_once "$@" && return
    grep -Eq 'Hash mismatch for|Failed to extract archive' uv.log && uv_once "$@"
}

# wheels FILE DESTINATION...
wheels() {
    uv pip install --no-deps --require-hashes --only-binary :all: -r "$@"
}

# build NAME DATE NUMPY: with the tools of that date; failing that, as before builds were isolated
build() {
    folder=sources/$1
    ls "$folder"/*.whl > /dev/null 2>&1 && return
    source=$(ls "$folder"/*)
    uv build --wheel "$source" --out-dir "$folder" --exclude-newer "$2" && return
    # After a fault of the index or the disk, the second way might work, and give another wheel than others get.
    if grep -Eq 'Failed to fetch|Failed to download `|No space left on device|Hash mismatch for' uv.log; then
        return 1
    fi
    uv venv "venv-$1"
    case $3 in *==*) exempt="--exclude-newer-package numpy=false" ;; *) exempt= ;; esac
    uv pip install --python "venv-$1/bin/python" pip setuptools wheel cython "$3" --exclude-newer "$2" $exempt
    "venv-$1/bin/python" -m pip wheel --no-deps --no-build-isolation --no-index --wheel-dir "$folder" "$source"
}

