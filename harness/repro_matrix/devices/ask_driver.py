"""Prints the NVIDIA driver's GPUs as JSON. It runs as its own process, so that ours never starts CUDA."""

import ctypes
import json
import uuid
from typing import Any

NO_GPU = (100, 34)  # the driver's statuses for no device, and for being a stub to link against
MAJOR, MINOR = 75, 76  # the attributes that hold the compute capability


def _describe(driver: ctypes.CDLL, ordinal: int) -> dict[str, Any]:
    device, major, minor, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
    name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), MINOR, device)
    # The second form tells the MIG slices of one GPU apart.
    getattr(driver, "cuDeviceGetUuid_v2", driver.cuDeviceGetUuid)(identity, device)
    return {
        "id": f"{'MIG' if b' MIG ' in name.value else 'GPU'}-{uuid.UUID(bytes=identity.raw)}",
        "name": name.value.decode(errors="replace"),
        "memory": memory.value,
        "capability": f"{major.value}.{minor.value}",
    }


def _answer() -> dict[str, Any]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"gpus": []}
    count = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status and status not in NO_GPU:
        return {"error": f"it fails to start, with status {status}"}
    return {"gpus": [_describe(driver, ordinal) for ordinal in range(count.value)]}


if __name__ == "__main__":
    print(json.dumps(_answer()))
