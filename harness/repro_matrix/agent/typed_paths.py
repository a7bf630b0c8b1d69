"""Makes the paths among the user's arguments for pytest replace the case's own targets, and not join them."""

import os
from typing import Any, List


def _path(argument: str) -> str:
    return os.path.abspath(argument.partition("::")[0])


class TypedPaths:
    """A pytest plugin. Every case is given the same arguments, so a path may be meant for another."""

    def __init__(self, targets: List[str], files: List[str]) -> None:
        self._targets = targets
        self._files = [os.path.abspath(name) for name in files]

    def _is_ours(self, argument: str) -> bool:
        path = _path(argument)
        return any(file == path or file.startswith(path + os.sep) for file in self._files)

    def pytest_sessionstart(self, session: Any) -> None:
        config = session.config
        typed = [argument for argument in config.option.file_or_dir if argument not in self._targets]
        if typed and not config.option.pyargs:
            ours = list(filter(self._is_ours, typed))
            misspelt = [argument for argument in typed if not os.path.exists(_path(argument))]
            config.args = ours + misspelt if ours else []
