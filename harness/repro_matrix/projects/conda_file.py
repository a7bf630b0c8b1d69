"""A conda environment.yml, read as the wheels of the same names and versions."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.projects.listing import Listing, from_lines
from repro_matrix.spec import yaml_text
from repro_matrix.spec.limits import within_limits
from repro_matrix.spec.text import MAX_SETTINGS_BYTES, read_text

SPEC = re.compile(
    r"(?:[\w./-]++::)?([\w.-]++)\s*+([<>=!~]*+[^=\s]*+(?:(?<=[<>!,])=[^=\s]*+)*+)(?:[=\s]++(\S++))?"
)
"""[channel::]name, a version, and a build."""
ON_THE_INDEX = {
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "py-xgboost": "xgboost",
    "pytables": "tables",
    "python-graphviz": "graphviz",
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
}
NOT_PYTHON = re.compile(
    r"-.*|lib(?!rosa|cst|sass|tmux).*|(cuda|mkl|intel|xorg|gcc|gxx|gst|font|r)-.*|.*-(base|mutex|64|abi)"
    r"|blas|bzip2|ca-certificates|cairo|cmake|cpuonly|cuda|cudatoolkit|cudnn|curl|dbus|expat|ffmpeg|fontconfig"
    r"|freetype|gcc|git|glib|gmp|graphviz|hdf5|icu|jpeg|lame|make|mkl|mpi|mpich|nccl|ncurses|nodejs|openblas"
    r"|openmpi|openssl|pcre|pip|pytorch-cuda|qt|readline|sqlite|swig|tbb|tk|tzdata|xz|yaml|zeromq|zlib|zstd"
)
"""Libraries and programs. The index has something else under many of these names."""


@dataclass
class CondaFile:
    python: str = ""
    """A specifier."""
    conda: list[str] = field(default_factory=list)
    """Its conda packages, as requirements. The index may lack some."""
    pip: Listing = field(default_factory=Listing)


def _specifier(version: str) -> str:
    """conda's `=1.2` and a bare `1.2` mean the whole series. What has no equivalent means any version."""
    if series := re.fullmatch(r"=?(\d[\d.]*?)\.?\*?", version):
        return f"=={series[1]}.*"
    try:
        return str(SpecifierSet(version))
    except InvalidSpecifier:
        return ""


def _take(file: CondaFile, entry: str) -> None:
    if not (found := SPEC.fullmatch(entry.strip())):
        return
    name, specifier, build = canonicalize_name(found[1]), _specifier(found[2]), found[3]
    built_for_python = not build or "py" in build or "*" in build
    if name == "python":
        file.python = re.sub(r"^==(3\.\d+)\..*", r"==\1.*", specifier)
    elif built_for_python and (name in ON_THE_INDEX or not NOT_PYTHON.fullmatch(name)):
        file.conda.append(ON_THE_INDEX.get(name, name) + specifier)


def read_conda_file(path: Path, inside: Path | None = None) -> CondaFile:
    """With `inside`, it may include only files from that folder."""
    with within_limits(path):
        document = yaml_text.parse(read_text(path, MAX_SETTINGS_BYTES), path).plain()
    entries = (document.get("dependencies") or []) if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise ConfigError(f"{path}: has no list of packages under `dependencies`. Correct it.")
    file = CondaFile()
    for entry in entries:
        if isinstance(entry, str):
            _take(file, entry)
        elif isinstance(entry, dict) and isinstance(entry.get("pip"), list):
            lines = [str(line).replace("file:", "") for line in entry["pip"]]
            file.pip += from_lines(lines, path, f"{path}: pip", inside)
    return file
