"""Real values for torch: each CUDA operator is rehearsed on the emulator, then computed on the CPU."""

import re
import sys

OLDEST = (1, 12)


def install() -> None:
    """Leave a build alone that is too old, or has no CUDA. Its kernels are then journalled as skipped."""
    torch = sys.modules["torch"]
    release = tuple(map(int, re.findall(r"\d+", str(getattr(torch, "__version__", "")))[:2]))
    if release >= OLDEST and getattr(getattr(torch, "version", None), "cuda", None):
        try:
            from . import ddp, dispatch

            dispatch.install()
            ddp.install()
        except Exception as error:  # noqa: BLE001, since it rests on torch's private interfaces
            print("emulated GPU: this torch's values cannot be computed: {!r}".format(error), file=sys.stderr)
