"""What a project's tests show that they need: the modules that they import, and pytest's plugins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.pytest_files import settings_in
from repro_matrix.spec.suite import suite_files

MAX_BYTES = 200_000
IMPORT = re.compile(r"(?m)^([ \t]{0,80})(?:import|from) (\w+)")
ASKED_FOR = re.compile(r"""(?:importorskip|find_spec|import_module)\(\s{0,80}["'](\w+)""")
PLUGIN_FLAGS = {
    "pytest-cov": r"--cov\b",
    "pytest-xdist": r"(-n|--numprocesses|--dist)(\b|\d|auto)",
    "pytest-timeout": r"--timeout\b",
    "pytest-benchmark": r"--benchmark-",
    "pytest-rerunfailures": r"--reruns\b",
}
"""pytest does not start if its `addopts` hold one of these and the plugin is absent."""
DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "pil": "pillow",
    "cv2": "opencv-python",
}


@dataclass
class Used:
    always: set[str] = field(default_factory=set)
    """The modules that a test file cannot be imported without."""
    optional: set[str] = field(default_factory=set)
    plugins: list[str] = field(default_factory=list)


def likely_distributions(module: str) -> list[str]:
    """The names that a module's package may have. They are only ever compared with a project's own lists."""
    name = canonicalize_name(module)
    return [DISTRIBUTIONS.get(name, name), f"py{name}", f"python-{name}"]


def _plugins(project: Checkout) -> Iterator[str]:
    settings = settings_in(project.root) or {}
    options, required = (
        " ".join(map(str, value)) if isinstance(value := settings.get(key) or "", list) else str(value)
        for key in ("addopts", "required_plugins")
    )
    yield from (name for name, flag in PLUGIN_FLAGS.items() if re.search(rf"(^|\s){flag}", options))
    yield from map(canonicalize_name, re.findall(r"(?:^|\s)([A-Za-z][\w.-]*)", required))


def used_by_tests(project: Checkout) -> Used:
    used = Used(plugins=list(dict.fromkeys(_plugins(project))))
    conftests = [name for name in project.files if name.rpartition("/")[2] == "conftest.py"]
    for name in (*suite_files(project), *conftests):
        with (project.root / name).open("rb") as file:
            text = file.read(MAX_BYTES).decode(errors="replace")
        asked = set(ASKED_FOR.findall(text))
        used.optional |= asked
        for indent, module in IMPORT.findall(text):
            (used.optional if indent or module in asked else used.always).add(module)
    return used
