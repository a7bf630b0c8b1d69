"""Puts `rehearsal.run` under ATen's operators, below autograd, autocast and functorch.

An operator or a thread that this misses launches its kernels as ever, and the emulator journals them.
"""

import re
import threading
import warnings
from functools import lru_cache, partial, wraps
from typing import Any, Callable, Iterator, List, Set

import torch

from . import draws, emulator, nested, rehearsal
from .keys import Key
from .operator import Operator
from .values import tensors_in

LEFT_ALONE = re.compile(
    r"""
    # They launch nothing, or only copy.
    (new_)?empty(_like|_strided|_permuted)? | _local_scalar_dense | record_stream | set_(data)? | is_\w+
    | _?resize_\w* | _?pin_memory | _unsafe_view | unsafe_split\w* | lift\w* | sym_\w+ | _has_\w+
    | (as_strided|detach|t|transpose|squeeze|unsqueeze)_ | \w*(sparse|mkldnn|nested|quantize|zerotensor)\w*
    # They only call other operators, and must see the real results of those.
    | _linalg_check_errors | _cudnn_rnn_flatten_weight | _use_cudnn_\w+
    """,
    re.VERBOSE,
)
VIEW_OR_NAMED = re.compile(r"Tensor(\[\])?\([a-z]( -> \*)?\)|Dimname|str\[\]\?? names")
KERNELS = ("CUDA", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
TAKES_A_NUMBER_ON_CUDA = "aten::pow.Tensor_Tensor_out"
"""`2 ** x` calls it with a number wrapped in a CUDA tensor, which torch cannot hand to Python."""
RANDOM_FACTORIES = {"aten::rand", "aten::randn", "aten::randint", "aten::randint.low", "aten::randperm"}
CONVERSION_FAILED = re.compile(r"pybind_utils|toPyObject|Unable to cast|Expected a value of type")
"""Errors in passing a value between torch's C++ and Python, which are the adapter's doing."""

operator_named = lru_cache(maxsize=None)(Operator)
_libraries: List[Any] = []
"""A registration lasts as long as its library."""


def install() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        if hasattr(torch.library, "get_kernel"):
            _replace_cuda_kernels()
        else:
            _use_spare_key()
    draws.remember_unseeded()


def _computable() -> Iterator[str]:
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    keys = KERNELS if hasattr(torch._C, "DispatchKey") else KERNELS[:2]
    for schema in torch._C._jit_get_all_schemas():
        space, _, name = schema.name.partition("::")
        full_name = _full_name(schema)
        if space != "aten" or (LEFT_ALONE.fullmatch(name) and full_name != nested.MAKES_ONE):
            continue
        exists = torch._C._dispatch_has_kernel(full_name)
        if (
            exists
            and any(has_kernel(full_name, key) for key in keys)
            and not VIEW_OR_NAMED.search(str(schema))
        ):
            yield full_name


def _taking_nested() -> Set[str]:
    return set(filter(torch._C._dispatch_has_kernel, nested.TAKE_ONE))


def _full_name(schema: Any) -> str:
    return ".".join(filter(None, [schema.name, schema.overload_name]))


def _library(space: str, kind: str = "IMPL") -> Any:
    _libraries.append(torch.library.Library(space, kind))
    return _libraries[-1]


def _unseen(function: Callable[..., Any]) -> Callable[..., Any]:
    """Hide a kernel's own calls from `__torch_function__` and from torch.compile, as those of C++ are.

    Its first argument is the operator's name. What is lost between C++ and Python is journalled under that.
    """
    frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
    set_frame_hook = getattr(frames, "set_eval_frame", lambda hook: None)

    def call(*args: Any, **kwargs: Any) -> Any:
        hook = set_frame_hook(None)
        try:
            with torch._C.DisableTorchFunction():
                result = function(*args, **kwargs)
        except RuntimeError as error:
            if CONVERSION_FAILED.search(str(error)):
                emulator.record("gap", "{}, whose arguments torch cannot hand to Python".format(args[0]))
            raise
        finally:
            set_frame_hook(hook)
        lists = [part for part in result if type(part) is list] if type(result) is tuple else ()
        if any(each is None for part in lists for each in part):
            emulator.record("gap", "{}, whose undefined results Python cannot hand back".format(args[0]))
        return result

    if frames and hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(call.__code__, frames._FrameExecStrategy(skip, skip))
    elif frames and hasattr(frames, "skip_code"):
        frames.skip_code(call.__code__)
    return call


def _replace_cuda_kernels() -> None:
    """From torch 2.9, a kernel can be replaced by one that calls it."""

    @_unseen
    def kernel(full_name: str, original: Any, keys: Any, *args: Any, **kwargs: Any) -> Any:
        op = operator_named(full_name)
        return rehearsal.run(
            op, partial(original.call_boxed, keys, *op.with_tensors(args), **kwargs), args, kwargs
        )

    library = _library("aten")
    dense = set(_computable()) - {TAKES_A_NUMBER_ON_CUDA}
    for key, names in (("CUDA", dense), ("NestedTensorCUDA", _taking_nested())):
        for full_name in names:
            original = torch.library.get_kernel(full_name, key)
            library.m.impl(full_name[len("aten::") :], key, partial(kernel, full_name, original), True)


def _use_spare_key() -> None:
    """Older releases have a dispatch key that they do not use. Every operator passes it, even on the CPU."""
    spare, python = Key("Fake"), Key("Python")

    @_unseen
    def kernel(full_name: str, *args: Any, **kwargs: Any) -> Any:
        op = operator_named(full_name)
        with spare.excluded():
            if python.is_included() or not _is_for_cuda(args, kwargs, full_name in nested.TAKE_ONE):
                return op(*args, **kwargs)
            return rehearsal.run(op, partial(op, *args, **kwargs), args, kwargs)

    _library("_").m.fallback_fallthrough(spare.name)
    library = _library("aten")
    names = set(_computable()) | _taking_nested()
    if not _generators_reach_python():
        schemas = torch._C._jit_get_all_schemas()
        names -= {_full_name(schema) for schema in schemas if "Generator" in str(schema)}
        names |= RANDOM_FACTORIES
    for full_name in names:
        library.m.impl(full_name[len("aten::") :], spare.name, partial(kernel, full_name))
    bootstrap = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    @wraps(bootstrap)
    def bootstrap_with_key(thread: threading.Thread) -> None:
        spare.include()
        bootstrap(thread)

    # Autograd's own threads inherit the key from their caller.
    threading.Thread._bootstrap_inner = bootstrap_with_key  # type: ignore[attr-defined]
    spare.include()


def _generators_reach_python() -> bool:
    """In the oldest releases, a kernel that is written in Python cannot be given one."""
    library = _library("repro_adapters", "DEF")
    library.define("take(Tensor x, Generator? generator) -> Tensor")
    library.impl("take", lambda x, generator: x, "CPU")
    try:
        torch.ops.repro_adapters.take(torch.empty(0), torch.default_generator)
    except RuntimeError:
        return False
    return True


def _is_for_cuda(args: Any, kwargs: Any, takes_nested: bool) -> bool:
    """Whether the dispatcher would go on to a CUDA kernel whose results can be computed."""
    tensors = tensors_in(args, kwargs)
    to_cuda = getattr(kwargs.get("device"), "type", None) == "cuda"
    if not to_cuda and not any(tensor.is_cuda for tensor in tensors):
        return False
    return all(
        tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_meta)
        and (takes_nested or not tensor.is_nested)
        and type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        for tensor in tensors
    )
