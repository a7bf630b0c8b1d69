"""The emulator, for tests that need no framework."""

from repro_matrix.emulator.build import built_emulator
from repro_matrix.monitor import Monitor
from repro_matrix.store.store import Store

# A module for checks to import: the least of a framework, over the CUDA API.
TINY_FRAMEWORK = """
import ctypes
from ctypes import byref, c_size_t, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
cuda.cudaGetErrorString.restype = ctypes.c_char_p

def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    if status:
        raise OSError(cuda.cudaGetErrorString(status).decode())

def count():
    found = ctypes.c_int()
    cuda.cuDeviceGetCount(byref(found))
    return found.value

def allocate(size):
    address = c_void_p()
    call("cudaMalloc", byref(address), c_size_t(size))
    return address.value

def write(address, data): call("cuMemcpy", c_void_p(address), data, c_size_t(len(data)))

def read(address, size):
    data = ctypes.create_string_buffer(size)
    call("cuMemcpy", data, c_void_p(address), c_size_t(size))
    return data.raw

def kernel(): call("cuLaunchKernel")

def computed():
    address = allocate(1)
    kernel()
    return read(address, 1)[0]
"""


def driver_variables(home, count, memory=2**30):
    """Variables under which the emulator's library passes for an installed NVIDIA driver."""
    return {
        "LD_LIBRARY_PATH": str(built_emulator(Store(home, Monitor()))),
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(count))),
        "REPRO_EMULATOR_JOURNAL": "/dev/null",
        "REPRO_EMULATOR_COUNT": str(count),
        "REPRO_EMULATOR_MEMORY": str(memory),
        "REPRO_EMULATOR_CAPABILITY": "86",
    }
