"""Finds the released package that a command runs."""

from collections.abc import Collection, Sequence

from repro_matrix.issue.text import names
from repro_matrix.issue.text.choices import Chooser
from repro_matrix.issue.text.mentions import Weight
from repro_matrix.issue.text.reading import Reading
from repro_matrix.issue.text.shell import LAUNCHERS, python_target
from repro_matrix.packages.index import Index, Release

MAX_CANDIDATES = 12
OF_LAUNCHERS = {"pytest": "pytest", "torchrun": "torch"}


def _installs(release: Release, program: str, index: Index) -> bool | None:
    """Whether its wheel has that script. None where it has no wheel that can be read in parts."""
    wheel = next((file for file in release.files if file.package_type == "wheel"), None)
    if wheel is None:
        return None
    stem = "-".join(wheel.filename.split("-")[:2])
    entry_points, script = f"{stem}.dist-info/entry_points.txt", f"{stem}.data/scripts/{program}"
    found = index.members(wheel, [entry_points, script])
    if found is None:
        return None
    entries = found.get(entry_points, b"").decode("utf-8", "replace").splitlines()
    return script in found or any(entry.partition("=")[0].strip() == program for entry in entries)


def _of_script(
    program: str, likely: Sequence[str], provided: Collection[str], chooser: Chooser
) -> str | None:
    """`likely` are the packages that the report names, the likeliest first.

    The program's own name and its first words are tried too, since `tool-run` usually comes with `tool`.
    """
    words = program.split("-")
    namesakes = [name for end in range(len(words), 0, -1) if (name := names.of_word("-".join(words[:end])))]
    if any(names.kin(name) in provided for name in namesakes):
        return None
    both = [name for name in namesakes if name in likely]
    unread = []
    for name in dict.fromkeys([*both, *likely[:MAX_CANDIDATES], *namesakes]):
        for release in chooser.existing(chooser.index.releases(name))[-1:]:
            installs = _installs(release, program, chooser.index)
            if installs:
                return name
            if installs is None and (name in namesakes or name == likely[0]):
                unread.append(name)
    return unread[0] if unread and not provided else None


def module_run(reading: Reading) -> str | None:
    """The package of `python -m`, unless the module is the reporter's own."""
    how, target = python_target(reading.command) if reading.command else ("", "")
    top = target.partition(".")[0]
    files = [*reading.files, *([reading.script.name] if reading.script else [])]
    own = {name.partition("/")[0].removesuffix(".py") for name in files}
    return names.of_module(target) if how == "-m" and top not in {*own, *names.OWN_MODULES} else None


def program_run(reading: Reading, provided: Collection[str], chooser: Chooser) -> str | None:
    """The package of the command's first word. `provided` are the families that repositories supply."""
    program = reading.command.arguments[0] if reading.command else "python"
    if program in LAUNCHERS:
        return OF_LAUNCHERS.get(program)
    mentions = sorted(reading.mentions, key=lambda mention: mention.weight is Weight.LISTED)
    named = dict.fromkeys([*reading.frames, *(mention.name for mention in mentions)])
    likely = [name for name in named if name not in ("", "python") and names.kin(name) not in provided]
    return _of_script(program, likely, provided, chooser)
