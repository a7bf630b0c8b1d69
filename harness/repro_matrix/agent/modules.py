"""The files that a worker has imported."""

import os
import sys
from types import ModuleType
from typing import Dict, Iterable, List


def files_of(names: Iterable[str]) -> Dict[str, str]:
    """Read past any `__getattr__`, which would wake a lazy module."""
    modules = {name: sys.modules.get(name) for name in names}
    return {
        name: str(object.__getattribute__(module, "__dict__").get("__file__"))
        for name, module in modules.items()
        if issubclass(type(module), ModuleType)
    }


def sources(names: Iterable[str], folders: Iterable[str]) -> List[str]:
    """Those that lie in one of these folders, named from there."""
    starts = [folder + os.sep for folder in folders]
    files = [file for file in files_of(names).values() if file.endswith(".py")]
    return [file[len(start) :] for file in files for start in starts if file.startswith(start)]
