"""Puts the GPU emulator under a process, and reads what it recorded."""

import glob
import os
import shutil
import sys
from typing import Dict, List

FOLDER, DRIVER, STAND_IN = "emulator", "libcuda.so.1", "stand-in.so"
ADAPTERS = "adapters.zip"
"""An emulator that came in a bundle may have none."""
JOURNAL = "REPRO_EMULATOR_JOURNAL"
EVENTS = ("skip", "read", "gap", "pinned", "computed", "drawn")

# Libraries that a framework may open by name, and the suffixes that it may ask for.
STOOD_IN_FOR = {
    "cuda": [],
    "nvidia-ml": ["1"],
    "cudart": ["10.1", "10.2", "11.0", "12", "13"],
    "cublas": ["10", "11", "12", "13"],
    "cublasLt": ["10", "11", "12", "13"],
    "cudnn": ["7", "8", "9"],
    "cufft": ["10", "11", "12"],
    "curand": ["10"],
    "cusolver": ["10", "11", "12"],
    "cusparse": ["10", "11", "12"],
    "cusparseLt": ["0"],
    "nccl": ["2"],
}


def lay_out(root: str, folder: str) -> None:
    """Fill `folder` with the emulator, and a stand-in for each library that no installed package ships."""
    places = [os.path.join(glob.escape(path), *["*"] * depth) for path in sys.path for depth in (1, 2)]
    shipped = {
        os.path.basename(path)
        for place in [glob.escape(sys.prefix), *places]
        for path in glob.glob(os.path.join(place, "lib", "lib*.so*"))
    }
    shutil.copy(os.path.join(root, FOLDER, DRIVER), folder)
    if os.path.exists(os.path.join(root, FOLDER, ADAPTERS)):
        shutil.copy(os.path.join(root, FOLDER, ADAPTERS), folder)
    for library, suffixes in STOOD_IN_FOR.items():
        for name in (".".join(filter(None, ["lib" + library, "so", suffix])) for suffix in ["", *suffixes]):
            if name not in shipped:
                # A copy, not a link: it tells its version from its own name.
                shutil.copy(os.path.join(root, FOLDER, STAND_IN), os.path.join(folder, name))


def activate(env: Dict[str, str], folder: str, journal: str) -> None:
    env[JOURNAL] = journal
    # Preloaded by name, since a path there can hold no space.
    firsts = {"LD_PRELOAD": DRIVER, "LD_LIBRARY_PATH": folder}
    if os.path.exists(os.path.join(folder, ADAPTERS)):
        firsts["PYTHONPATH"] = os.path.join(folder, ADAPTERS)
    for name, first in firsts.items():
        env[name] = os.pathsep.join(filter(None, [first, env.get(name)]))


def read_journal(journal: str) -> Dict[str, List[str]]:
    """By kind of event: what it happened to, each once."""
    events: Dict[str, List[str]] = {kind: [] for kind in EVENTS}
    try:
        with open(journal, errors="replace") as file:
            lines = file.read().splitlines()
    except OSError:
        lines = ["gap\tall that its journal held, which the check removed"]
    for kind, _, what in (line.partition("\t") for line in lines):
        if kind in events and what not in events[kind]:
            events[kind].append(what)
    # A rehearsal that went on with a guess, and never ended, may have crashed or hung because of it.
    guesses = [line.partition("\t")[2] for line in lines if line.startswith("guess\t")]
    if len(guesses) > lines.count("settled\t"):
        events["gap"].append("an operator that did not return after it needed " + guesses[-1])
    return events


def main(*command: str) -> None:
    """Become `command`, on the emulator. For a shell, where nothing reads the journal."""
    root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    folder, env = os.path.join(root, FOLDER, "libraries"), dict(os.environ)
    os.mkdir(folder)
    lay_out(root, folder)
    activate(env, folder, os.devnull)
    os.execvpe(command[0], command, env)
