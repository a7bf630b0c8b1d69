"""The downloads of throwaway environments, which have a budget of their own."""

from repro_matrix.packages.uv import Uv

CACHE_BUDGET = 12 * 2**30
DISCARD = 'rm -rf "$0.old"; mv "$0" "$0.old" && rm -rf "$0.old"'
# Measuring takes a second, so only if one of uv's folders has gained an entry since the last time.
MEASURE = (
    'test -e "$0.measured" && test -z "$(find "$0" -maxdepth 1 -name "*-v*" -newer "$0.measured")"'
    ' || { touch "$0.measured"; du -sk "$0"; }'
)


def trim_probe_cache(uv: Uv) -> None:
    """Empty it if it is over its budget. `uv cache clean` would let an install start meanwhile."""
    kibibytes = uv.shell("sh", "-c", MEASURE, uv.cache).stdout.partition("\t")[0]
    if int(kibibytes or 0) * 1024 > CACHE_BUDGET:
        uv.shell("flock", "--exclusive", f"{uv.cache}.lock", "sh", "-c", DISCARD, uv.cache)
