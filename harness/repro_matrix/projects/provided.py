"""The names that a project supplies, as far as they are known without building it."""

import re

from repro_matrix.projects.unpackaged import is_package
from repro_matrix.spec.checkout import BUILD_FILES, Checkout
from repro_matrix.spec.text import MAX_SETTINGS_BYTES, read_bytes

NAME = re.compile(r"""(?m)(?:^|[(,])[ \t]{0,40}name ?= ?(?:["']([\w.-]{1,100})["']|([\w.-]{1,100})$)""")
MODULE = re.compile(r"(?:src/)?(\w+)(?:\.py|/__init__\.py)")
FOLDER_OF_MODULES = re.compile(r"(\w+)/\w+\.py")
"""It can be imported from the project's root, even with no __init__.py."""


def provided_names(project: Checkout) -> set[str]:
    """Its distribution's name, and those of its top-level modules. Likewise for its workspace's members."""
    return set().union(*map(_own_names, (project, *project.members)))


def _own_names(project: Checkout) -> set[str]:
    modules = {found[1] for found in map(MODULE.fullmatch, project.files) if found}
    if not is_package(project):
        return modules | {found[1] for found in map(FOLDER_OF_MODULES.fullmatch, project.files) if found}
    for file in set(BUILD_FILES).intersection(project.files):
        if found := NAME.search(read_bytes(project.root / file, MAX_SETTINGS_BYTES).decode(errors="replace")):
            modules.add(found[1] or found[2])
    return modules - {"setup"}
