"""Runs one of the scripts beside it on two emulated GPUs, with a Python that has a CUDA build of torch.

Usage: python benchmarks/values/run.py PYTHON SCRIPT [ARGUMENT]...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from repro_matrix.agent import emulation
from repro_matrix.devices.setup import with_emulator
from repro_matrix.emulator.build import built_emulator
from repro_matrix.monitor import Monitor
from repro_matrix.spec.device import find_device
from repro_matrix.store.store import Store, home

LAY_OUT = "import runpy, sys; runpy.run_path(sys.argv[1])['lay_out'](*sys.argv[2:])"


def main(python: str, script: str, *arguments: str) -> int:
    emulator = built_emulator(Store(home(), Monitor()))
    env = {
        **os.environ,
        **with_emulator(find_device("emulated-x2", {}), emulator).env,
        "OMP_NUM_THREADS": "1",
    }
    with tempfile.TemporaryDirectory() as root:
        libraries, journal = Path(root, "libraries"), Path(root, "journal")
        libraries.mkdir()
        journal.touch()
        Path(root, emulation.FOLDER).symlink_to(emulator)
        subprocess.run([python, "-c", LAY_OUT, emulation.__file__, root, libraries], check=True)
        emulation.activate(env, str(libraries), str(journal))
        return subprocess.run([python, Path(__file__).with_name(script), *arguments], env=env).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
