"""Keeps DDP's statistics from putting a check in doubt.

DDP times its first steps on the GPU, and those times are invented. They only go into a record of its own, so
they count as read when a program asks for that record, and not before.
"""

from typing import Any

import torch

from . import emulator


def install() -> None:
    logger: Any = getattr(getattr(torch._C, "_distributed_c10d", None), "Logger", None)
    if not (hasattr(logger, "set_runtime_stats_and_log") and hasattr(logger, "_get_ddp_logging_data")):
        return
    measure, report = logger.set_runtime_stats_and_log, logger._get_ddp_logging_data

    def measure_unrecorded(self: Any) -> Any:
        began = emulator.begin_rehearsal()  # what a rehearsal reads is not journalled
        try:
            return measure(self)
        finally:
            if began:
                emulator.end_rehearsal()

    def report_recorded(self: Any) -> Any:
        data = report(self)
        if "avg_forward_compute_time" in data.ints_map:
            emulator.record("read", "DDP's record of the time that work on the GPU took")
        return data

    logger.set_runtime_stats_and_log, logger._get_ddp_logging_data = measure_unrecorded, report_recorded
