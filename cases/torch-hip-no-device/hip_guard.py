"""Gives a CPU build of torch the HIP device guard that a ROCm build has, from its own installed headers.

Only deviceCount() works. The stream and allocator symbols stay unresolved, and nothing here calls them.
"""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import torch

TORCH = Path(torch.__file__).parent
REGISTRATION = """
#include <ATen/hip/impl/HIPGuardImplMasqueradingAsCUDA.h>

// Later releases append this advice to an error's text.
namespace c10 { namespace hip { const char* get_hip_check_suffix() noexcept { return ""; } } }

static c10::impl::DeviceGuardImplRegistrar registrar(
    c10::DeviceType::CUDA, new c10::hip::HIPGuardImplMasqueradingAsCUDA());
"""


def hipify(text):
    """A ROCm build derives c10/hip from c10/cuda by renaming."""
    text = re.sub(r"<cuda(_runtime_api|_runtime)?\.h>", "<hip/hip_runtime_api.h>", text)
    return text.replace("cuda", "hip").replace("CUDA", "HIP").replace("is_hip()", "is_cuda()")


def write_sources(folder):
    include = TORCH / "include"
    sources = {"guard.cpp": REGISTRATION, "ATen/hip/HIPConfig.h": ""}
    for header in (include / "c10/cuda").rglob("*.h"):
        sources[hipify(str(header.relative_to(include)))] = hipify(header.read_text())
    sources["c10/hip/impl/hip_cmake_macros.h"] = ""
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def register_hip_guard(folder):
    write_sources(folder)
    library = folder / "libhipguard.so"
    defines = ["-D__HIP_PLATFORM_AMD__", "-DUSE_ROCM", "-DROCM_VERSION=50203"]
    defines.append("-D_GLIBCXX_USE_CXX11_ABI={:d}".format(torch._C._GLIBCXX_USE_CXX11_ABI))
    inputs = ["-I", folder, "-I", TORCH / "include", folder / "guard.cpp", TORCH / "lib/libc10.so"]
    flags = ["-std=c++14", "-shared", "-fPIC", "-w", "-Wl,-z,lazy", "-lamdhip64", "-o", library]
    subprocess.check_call(["g++", *defines, *map(str, inputs + flags)])

    # ctypes.CDLL would bind every symbol at once, and most are missing.
    libc = ctypes.CDLL(None)
    libc.dlopen.restype, libc.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    assert libc.dlopen(bytes(library), os.RTLD_LAZY), libc.dlerror()
