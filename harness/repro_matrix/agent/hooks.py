"""Runs a step of set-up right after a check imports a module. Imports nothing itself."""

import sys
from functools import partial
from importlib.machinery import PathFinder
from typing import Any, Callable, Dict


class _AfterImport:
    def __init__(self, name: str, step: Callable[[Any], None]) -> None:
        self._name, self._step = name, step

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name == self._name else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_then_set_up(module: Any) -> None:
            load(module)
            self._step(sys.modules[name])

        spec.loader.exec_module = load_then_set_up  # type: ignore[method-assign]
        return spec


def after_import(name: str, step: Callable[[Any], None]) -> None:
    """Call `step` with the module once it is imported."""
    if name in sys.modules:
        step(sys.modules[name])
    else:
        sys.meta_path.insert(0, _AfterImport(name, step))


def install(code: Dict[str, str]) -> None:
    """Run each line of device set-up after the framework that it is for."""
    for name, line in code.items():
        after_import(name, partial(_execute, line, name))


def _execute(line: str, name: str, module: Any) -> None:
    exec(line, {name: module})
