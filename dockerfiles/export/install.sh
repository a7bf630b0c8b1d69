set -e
cd /build
export SSL_CERT_FILE=/build/ca.pem UV_CONFIG_FILE=/build/uv.toml UV_PYTHON=/opt/python/bin/python
export UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy UV_NO_CACHE=1 UV_HTTP_TIMEOUT=180
{
    echo 'index-strategy = "unsafe-first-match"'
    for url in $PIP_EXTRA_INDEX_URL; do printf '[[index]]\nurl = "%s"\nexclude-newer = false\n' "$url"; done
    for url in $PIP_INDEX_URL; do printf '[[index]]\nurl = "%s"\ndefault = true\n' "$url"; done
} > uv.toml

# wheels FILE DESTINATION...
wheels() {
    ./uv pip install --no-deps --require-hashes --only-binary :all: -r "$@"
}

# build NAME DATE NUMPY: with the tools of that date; failing that, as before builds were isolated
build() {
    folder=sources/$1
    ls "$folder"/*.whl > /dev/null 2>&1 && return
    source=$(ls "$folder"/*)
    ./uv build --wheel "$source" --out-dir "$folder" --exclude-newer "$2" && return
    ./uv venv "venv-$1"
    case $3 in *==*) exempt="--exclude-newer-package numpy=false" ;; *) exempt= ;; esac
    ./uv pip install --python "venv-$1/bin/python" pip setuptools wheel cython "$3" --exclude-newer "$2" $exempt
    "venv-$1/bin/python" -m pip wheel --no-deps --no-build-isolation --no-index --wheel-dir "$folder" "$source"
}

