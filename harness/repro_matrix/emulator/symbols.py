"""What each CUDA function does when the C sources do not define it, and the C that says so.

symbols.txt lists the names that wheels use. `tools/list_cuda_symbols.py` adds to it.
"""

import re
from collections.abc import Iterator
from pathlib import Path

TABLE = Path(__file__).with_name("symbols.txt")

# Each library's prefix, and the status with which it says "not supported". The first that fits is used.
LIBRARIES = {
    "cublas": 15,
    "cudnn": 9,
    "cufft": 16,
    "curand": 999,
    "cusolver": 9,
    "cusparse": 10,
    "cuda": 801,
    "__cuda": 801,
    "cu": 801,
    "nccl": 5,
    "nvml": 3,
}
# Functions that need no device. They are left to the vendor's library, or to stand_in.c.
HOST_ONLY = (
    "GetVersion",
    "GetCudartVersion",
    "GetProperty",
    "ErrorString",
    "GetErrorName",
    "GetStatus",
    "CreateChannelDesc",
    "RegisterLinkedBinary",  # nvcc generates one for each source file
)

# A function's body, and the names that get it. The first match wins; with none, the call is a gap.
BODIES = {
    "make_handle(first)": r"""
        (cublas|cublasLt|cudnn|cusolverDn|cusparse)Create(_v2)? | cudnnCreate\w+Descriptor | cublasLt\w+Create
        | cu(da)?(Stream|Event)Create(With(Flags|Priority))? | curandCreateGenerator
        | cuModuleLoad(Data|DataEx|FatBinary)
    """,
    "free_handle(first)": r"""
        cudnn(Backend)?Destroy\w*Descriptor | cublasLt\w+Destroy | cu(da)?(Stream|Event)Destroy(_v2)?
    """,
    "SUCCESS": r"""
        __cuda(InitModule|Register\w+|Unregister\w+) | cudaProfiler(Start|Stop) | cudaSetDeviceFlags
        | cu(da)?(Stream|Event)(Record(WithFlags)?|WaitEvent)
        | (cudaDevice|cuCtx)EnablePeerAccess | cu(da)?FuncSet\w+ | cuModuleUnload
        | cu(da)?ThreadExchangeStreamCaptureMode | cuDevicePrimaryCtx(SetFlags|Release)(_v2)?
        | cu(da)?Logs(Un)?[rR]egisterCallback | cuMemSetAccess | cudnn\w+VersionCheck
        | (cublas|cublasLt|cudnn|cusolverDn|cusparse)(Destroy|SetStream|SetWorkspace)(_v2)?
        | cublasLt\w+SetAttribute | cublasSetSmCountTarget
        | cudnnSet(Convolution|Pooling|Activation|Dropout|LRN|OpTensor|RNNData)\w*Descriptor
        | cudnnSet(Convolution(GroupCount|MathType)|RNN(MatrixMathType|PaddingMode))
        | cudnn(RestoreDropoutDescriptor|DeriveBNTensorDescriptor|Backend(SetAttribute|Finalize))
        | curand(Set\w+|DestroyGenerator)
        | nvml(Init(_v2)?|Shutdown)
    """,
    # Only work whose every result stays in device memory.
    "skip(__func__)": r"""
        cublas[SDCZH](gemm|gemv|geam|ger|axpy|scal|copy|trsm)\w* | cublasGemm\w+ | cublasLtMatmul
        | cudnn(Convolution|BatchNormalization|Pooling|Activation|Softmax|LRNCrossChannel|RNN)
          (Forward|Backward)\w*
        | cudnn(ConvolutionBiasActivationForward|BackendExecute|(Add|Transform|Op|Scale)Tensor)
        | curandGenerate\w* | cudaMemcpyToSymbol(Async)?
    """,
}


def _stub(name: str) -> str:
    """Weak, so that a definition in the C sources takes its place."""
    base = re.sub(r"_pt(sz|ds)$", "", name)
    if base != name:  # the same function, with another default stream
        return f'__asm__(".text; .weak {name}; .type {name}, @function; {name}: jmp {base}@PLT");'
    bodies = (body for body, names in BODIES.items() if re.fullmatch(names, name, re.VERBOSE))
    return f"API __attribute__((weak)) int {name}(void *first) {{ return {next(bodies, 'gap(__func__)')}; }}"


def stub_source() -> Iterator[str]:
    yield '#include "emulator.h"'
    libraries = "".join(f'{{"{prefix}", {status}}}, ' for prefix, status in LIBRARIES.items())
    yield f"const Library LIBRARIES[] = {{{libraries}{{NULL}}}};"
    yield "const char *const HOST_ONLY[] = {" + "".join(f'"{part}", ' for part in HOST_ONLY) + "NULL};"
    names = {line for line in TABLE.read_text(encoding="ascii").splitlines() if not line.startswith("#")}
    names |= {re.sub(r"_pt(sz|ds)$", "", name) for name in names}
    yield from (_stub(name) for name in sorted(names) if not any(part in name for part in HOST_ONLY))
