"""Adds to an environment what a run turned out to need: a package, a library, a program or a setting."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from repro_matrix.frameworks import OPENGL, SYSTEM_LIBRARIES, unloadable_library
from repro_matrix.issue.missing import NO_GPU, absent_program, missing_module
from repro_matrix.issue.text import names
from repro_matrix.issue.text.guess import ANY, Guess
from repro_matrix.packages.index import Index
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.spec.device import Device
from repro_matrix.spec.request import satisfies

DEBIAN_PROGRAMS = {
    # With the headers, since nearly every Python program that it starts needs mpi4py built.
    **dict.fromkeys(("mpiexec", "mpirun", "orterun"), ("openmpi-bin", "libopenmpi-dev")),
    **dict.fromkeys(("cc", "g++", "gcc", "make"), ("build-essential",)),
    **dict.fromkeys(("ffmpeg", "ffprobe"), ("ffmpeg",)),
    **{name: (name,) for name in ("curl", "git", "swig", "unzip", "wget")},
    "dot": ("graphviz",),
    "java": ("default-jre-headless",),
}
WHEEL_PROGRAMS = {"torchrun": "torch", "horovodrun": "horovod", "yolo": "ultralytics", "f2py": "numpy"}
"""Where the package has another name than its program."""
DEBIAN_FOR_OUTPUT = {
    r"execute 'swig|command 'swig[\w.]*' failed|swig: (command )?not found": "swig",
    r"Cannot compile MPI programs|mpi\.h: No such file|cannot load MPI library": "libopenmpi-dev",
    r"CMake must be installed|cmake: (command )?not found|directory: 'cmake'": "cmake",
    r"pg_config executable not found": "libpq-dev",
    r"zlib\.h: No such file": "zlib1g-dev",
    r"pkg-config: (command )?not found": "pkg-config",
    r"Bad git executable|directory: 'git'": "git",
}
"""What a build or an import says when it lacks a Debian package."""
DEBIAN_TO_BUILD = {"box2d-py": "swig", "mpi4py": "libopenmpi-dev"}
"""What the sources of these packages are known to need."""
OPENGL_MODULES = ("pyglet.gl", "gym.envs.classic_control.rendering")
NO_OPENGL = re.compile(r'Library "GLU?" not found|running `from pyglet\.gl import')
OFFLINE_SWITCHES = {
    "wandb": {"WANDB_MODE": "offline"},
    "comet_ml": {"COMET_MODE": "offline", "COMET_OFFLINE_DIRECTORY": "."},
    "neptune": {"NEPTUNE_MODE": "offline"},
    "clearml": {"CLEARML_OFFLINE_MODE": "1"},
}
"""By module: the variables with which an experiment tracker needs no account, and no network."""


def debian_package_for(output: str) -> str | None:
    if library := unloadable_library(output):
        return SYSTEM_LIBRARIES[library]
    return next((name for pattern, name in DEBIAN_FOR_OUTPUT.items() if re.search(pattern, output)), None)


def with_debian(guess: Guess, *packages: str | None) -> Guess | None:
    """None if there is nothing to add."""
    apt = tuple(sorted({*guess.apt, *filter(None, packages)}))
    return replace(guess, apt=apt) if apt != guess.apt else None


def with_build_needs(guess: Guess, lock: Lock) -> Guess | None:
    sources = [name for name, package in lock.packages.items() if package.via == "source"]
    return with_debian(guess, *map(DEBIAN_TO_BUILD.get, sources))


def without_tracker_process(guess: Guess, lock: Lock) -> Guess:
    """An old wandb gives up if its own process takes 30 s to start, as it does on a busy machine."""
    wandb = lock.packages.get("wandb")
    if "WANDB_MODE" not in guess.env or not wandb or not satisfies(wandb.version, "<0.16"):
        return guess
    return replace(guess, env={**guess.env, "WANDB_DISABLE_SERVICE": "true", "WANDB_START_METHOD": "thread"})


def with_opengl(guess: Guess) -> Guess | None:
    """pyglet also opens a hidden window as it is imported, unless it is told not to."""
    more = with_debian(guess, *OPENGL)
    return more and replace(more, env={**guess.env, "PYGLET_SHADOW_WINDOW": "0"})


def with_imports(guess: Guess, modules: Sequence[str], lock: Lock, index: Index) -> Guess:
    """With the index's package for each of these modules that the environment lacks."""
    for name in dict.fromkeys(map(names.of_module, modules)):
        guess = _with_wheel(guess, [name], lock, index) or guess
    return guess


def _with_wheel(guess: Guess, wanted: list[str | None], lock: Lock, index: Index) -> Guess | None:
    """With the first of these that the index has and the environment lacks."""
    installed = {names.kin(name) for name in (*lock.packages, *(each.name or "" for each in lock.projects))}
    for name in wanted:
        if name and names.kin(name) not in installed and name not in names.OWN_MODULES:
            name = next((held for held in guess.held if names.kin(held) == names.kin(name)), name)
            if index.releases(name):
                return replace(guess, needed={**guess.needed, name: guess.held.get(name, ANY)})
    return None


def _wanted_by_import(failure: Failure, guess: Guess) -> list[str | None]:
    if module := missing_module(failure):
        return [names.of_module(module)]
    asked = re.findall(r"(?:optional dependency|pip install) ['\"`]?([A-Za-z][\w.-]*\w)", failure.message)
    listed = [
        word for word in re.findall(r"[\w-]+", failure.message[:1000]) if names.of_word(word) in guess.held
    ]
    return list(map(names.of_word, [*asked, *listed]))


def offline(guess: Guess, modules: Collection[str]) -> Guess | None:
    """With the experiment trackers among these modules set to need no account. None if nothing changes."""
    env = dict(guess.env)
    for module in OFFLINE_SWITCHES.keys() & modules:
        env |= OFFLINE_SWITCHES[module]
    return replace(guess, env=env) if env != guess.env else None


def repaired(guess: Guess, seen: Observation, lock: Lock, index: Index) -> Guess | None:
    """The guess with what this run stopped for. None if we cannot supply it."""
    if program := absent_program(seen):
        if program in DEBIAN_PROGRAMS:
            return with_debian(guess, *DEBIAN_PROGRAMS[program])
        name = WHEEL_PROGRAMS.get(program) or names.of_word(program.removesuffix("-cli"))
        is_named = seen.missing_program and (
            program in WHEEL_PROGRAMS or name in {*guess.held, *names.WELL_KNOWN}
        )
        return _with_wheel(guess, [name], lock, index) if is_named else None
    if not (failure := seen.failure):
        return None
    if NO_OPENGL.search(failure.message):
        return with_opengl(guess)
    if with_package := with_debian(guess, debian_package_for(failure.message)):
        return with_package
    if failure.type in ("ImportError", "ModuleNotFoundError"):
        return _with_wheel(guess, _wanted_by_import(failure, guess), lock, index)
    if guess.device.kind == "cpu" and NO_GPU.search(failure.message):
        return replace(guess, device=Device("cuda", "cuda"))
    return offline(
        guess, {frame.path.partition("site-packages/")[2].partition("/")[0] for frame in seen.frames}
    )
