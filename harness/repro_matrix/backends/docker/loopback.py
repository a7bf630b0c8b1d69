"""Proxies and indexes on this machine's loopback address.

A builder is on its engine's network. That is not this machine's under Docker Desktop, on another machine, or
where a rootless engine has a network of its own.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from repro_matrix.backends.docker.engine import Engine
from repro_matrix.packages.network import Indexes, proxies

LOOPBACK = re.compile(r"(?:^|(?<=://)|(?<=@))(?:localhost|127(?:\.\d+){3}|\[::1\])(?=[:/]|$)")
WHICH_NETWORK = ("sh", "-c", "cat /proc/sys/kernel/random/boot_id; readlink /proc/self/ns/net")
REMEDY = (
    "The engine's containers do not share this machine's network, so they cannot reach its loopback address. "
    "Give the proxy or the index an address that the engine can reach."
)


def is_our_network(answer: str) -> bool:
    """`answer` is what WHICH_NETWORK printed in a container."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
        return answer.split() == [boot, os.readlink("/proc/self/ns/net")]
    return False


def _is_proxy(name: str) -> bool:
    return name.lower() in ("http_proxy", "https_proxy", "all_proxy")


def with_reachable_proxies(env: Mapping[str, str], engine: Engine) -> dict[str, str]:
    """An engine in a virtual machine has a name for this one, which leads to its loopback address."""
    host = engine.name_for_this_machine
    return {
        name: LOOPBACK.sub(host, value) if host and _is_proxy(name) else value for name, value in env.items()
    }


def loopback_proxies(env: Mapping[str, str]) -> list[str]:
    return sorted(name for name, value in env.items() if _is_proxy(name) and LOOPBACK.search(value))


def loopback_settings(engine: Engine) -> list[str]:
    """Names those of the user's settings that a builder would be given with a loopback address."""
    indexes = Indexes.expand((), "pip's settings")
    is_local = any(map(LOOPBACK.search, (indexes.default, *indexes.extra)))
    return [*loopback_proxies(with_reachable_proxies(proxies(), engine)), *["the package index"] * is_local]


def may_explain(errors: str, env: Mapping[str, str]) -> bool:
    """Whether a step that failed with these errors may have failed to reach the loopback address."""
    is_refused = re.search("Connection refused|Could not connect", errors)
    return bool(is_refused and (LOOPBACK.search(errors) or loopback_proxies(env)))
