"""Runs a line of device set-up right after a check imports a framework. Imports nothing itself."""

import sys
from importlib.machinery import PathFinder
from typing import Any, Dict


class _AfterImport:
    def __init__(self, code: Dict[str, str]) -> None:
        self._code = code

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name in self._code else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_then_set_up(module: Any) -> None:
            load(module)
            exec(self._code[name], {name: sys.modules[name]})

        spec.loader.exec_module = load_then_set_up  # type: ignore[method-assign]
        return spec


def install(code: Dict[str, str]) -> None:
    if code:
        sys.meta_path.insert(0, _AfterImport(code))
