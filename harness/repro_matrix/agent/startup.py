"""A folder that makes every Python of a check load child.py, and gives `python` and `pytest` a meaning."""

import json
import os
import shlex
import shutil
import sys
from typing import Any, Dict, List, MutableMapping

AGENT = os.path.dirname(os.path.abspath(__file__))
SETTINGS = "settings.json"
# Any Python that the check starts reads this, even a Python 2.
SITECUSTOMIZE = """\
import os, sys

def start(here):
    sys.path[:] = [entry for entry in sys.path if entry != here]
    if sys.version_info >= (3, 6):
        path, loaded = sys.path[:], set(sys.modules)
        theirs = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        sys.path[:] = [{parent!a}] + [entry for entry in path if entry not in theirs]
        try:
            child = __import__({package!a} + ".child", fromlist=["start"])
            child.start(os.path.join(here, {settings!a}))
        finally:
            sys.path[:] = path
        child.forget_shadowed(set(sys.modules) - loaded, theirs)
    ours = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # the environment's own, which this file hides
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)

start(os.path.dirname(__file__))
"""


def prepend(env: MutableMapping[str, str], name: str, first: str, separator: str = os.pathsep) -> None:
    env[name] = separator.join(filter(None, [first, env.get(name)]))


def watch_pythons(folder: str, env: MutableMapping[str, str], settings: Dict[str, Any]) -> None:
    parent, package = os.path.split(AGENT)
    with open(os.path.join(folder, "sitecustomize.py"), "w") as file:
        file.write(SITECUSTOMIZE.format(parent=parent, package=package, settings=SETTINGS))
    with open(os.path.join(folder, SETTINGS), "w") as file:
        json.dump(settings, file)
    prepend(env, "PYTHONPATH", folder)


def own_programs() -> Dict[str, List[str]]:
    """What these names start, whatever else the machine has under them."""
    python, pytest = [sys.executable], [sys.executable, AGENT, "pytest_program"]
    versioned = "python{}.{}".format(*sys.version_info)
    return {"python": python, "python3": python, versioned: python, "pytest": pytest, "py.test": pytest}


def is_this_python(path: str) -> bool:
    """A virtual environment's Python is a link to another's, so the folder must be the same too."""
    folders = {os.path.realpath(os.path.dirname(each)) for each in (path, sys.executable)}
    return len(folders) == 1 and os.path.realpath(path) == os.path.realpath(sys.executable)


def offer_programs(folder: str, env: Dict[str, str]) -> None:
    """Put them on the PATH, for a launcher that starts one by name, as in `mpiexec -n 2 python`."""
    programs = os.path.join(folder, "bin")
    os.mkdir(programs)
    for name, arguments in own_programs().items():
        if not is_this_python(shutil.which(name, path=env.get("PATH", "")) or ""):
            path = os.path.join(programs, name)
            with open(path, "wb") as file:
                file.write(
                    os.fsencode('#!/bin/sh\nexec {} "$@"\n'.format(" ".join(map(shlex.quote, arguments))))
                )
            os.chmod(path, 0o755)
    prepend(env, "PATH", programs)
