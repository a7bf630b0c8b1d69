"""Calls one hook of a source tree's build back end. It runs in a builder, on Python 3.6 or newer.

    build_hook.py WORK BACKEND HOOK [BACKEND_PATH...]

The source is in WORK/source. A wheel goes to WORK/dist, and what the hook returns to WORK/answer.json.
"""

import importlib
import json
import os
import sys


def main(work: str, backend_name: str, hook: str, *backend_path: str) -> None:
    os.chdir(os.path.join(work, "source"))
    os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    sys.path[:1] = map(os.path.abspath, backend_path)
    module, _, attributes = backend_name.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    if hook == "build_wheel":
        answer = backend.build_wheel(os.path.join(work, "dist"))
    else:
        answer = getattr(backend, hook, list)()  # the other hooks are optional
    with open(os.path.join(work, "answer.json"), "w", encoding="utf-8") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
