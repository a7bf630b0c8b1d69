"""Adapters compute a framework's values on an emulated GPU. Each is named for its framework's module.

They run inside an environment, as `repro_adapters`, and keep to Python 3.6. This file is loaded as Python
starts, so it imports nothing that a user's module could be shadowing.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Finder:
    """Has a module's adapter installed as soon as the module is imported."""

    def __init__(self, module: str) -> None:
        self.module = module

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != self.module:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        load = spec.loader.exec_module

        def load_and_adapt(module: "Any") -> None:
            load(module)
            if module.__name__ == name:
                __import__(__name__ + "." + name, fromlist=["install"]).install()

        spec.loader.exec_module = load_and_adapt
        return spec


def watch_imports() -> None:
    for module in os.environ.get("REPRO_EMULATOR_ADAPTERS", "").split():
        sys.meta_path.insert(0, _Finder(module))
