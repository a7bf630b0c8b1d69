"""The imports that people leave out of an example."""

import re
from collections.abc import Sequence

from repro_matrix.issue.text.syntax import ECHO

MODULES = """
    asyncio collections copy cv2 dask datetime decimal einops functools gc gym gymnasium h5py io itertools jax
    json keras math matplotlib networkx numba numpy onnx os paddle pandas pathlib pickle polars pyarrow pytest
    random re scipy sklearn sympy sys tempfile tensorflow time torch torchvision transformers warnings xarray
"""
ALIASES = """
    np=numpy pd=pandas tf=tensorflow jnp=jax.numpy plt=matplotlib.pyplot F=torch.nn.functional pl=polars
    xr=xarray pa=pyarrow pq=pyarrow.parquet pc=pyarrow.compute nx=networkx sns=seaborn da=dask.array
    dd=dask.dataframe mpl=matplotlib xgb=xgboost lgb=lightgbm sm=statsmodels.api cs=polars.selectors
    ort=onnxruntime tfp=tensorflow_probability ma=numpy.ma npt=numpy.testing
"""
MEMBERS = """
    nn=torch stats=scipy special=scipy sparse=scipy optimize=scipy interpolate=scipy ndimage=scipy lax=jax
    DataFrame=pandas Series=pandas StringIO=io BytesIO=io Path=pathlib Decimal=decimal Fraction=fractions
    partial=functools dataclass=dataclasses timedelta=datetime date=datetime
"""
SYMPY = ("Symbol", "symbols", "Rational", "sympify", "simplify", "lambdify", "Integral", "Derivative")
"""SymPy's own examples import all of it."""
CUSTOMARY = {
    **dict.fromkeys(SYMPY, "from sympy import *"),
    "display": "display = print",
    ECHO: f"from sys import {ECHO}",
    **{name: f"import {name}" for name in MODULES.split()},
    **{alias: f"import {module} as {alias}" for alias, module in re.findall(r"(\w+)=(\S+)", ALIASES)},
    **{name: f"from {module} import {name}" for name, module in re.findall(r"(\w+)=(\S+)", MEMBERS)},
}
LOADED_ON_REQUEST = ("scipy", "sklearn", "matplotlib", "dask")
"""Importing one of these does not import its subpackages, at least in older releases."""


def _imports_of(name: str, code: str) -> list[str]:
    if name == "pl" and re.search(r"\bpl\.(Lightning|Trainer|seed_everything|callbacks)", code):
        return ["import pytorch_lightning as pl"]
    if name == "datetime" and re.search(r"(?<![\w.])datetime(\(|\.(now|strptime|from))", code):
        return ["from datetime import datetime"]
    if name in LOADED_ON_REQUEST and (parts := re.findall(rf"\b{name}\.([a-z]\w*)\.", code)):
        return [f"import {name}.{part}" for part in dict.fromkeys(parts)]
    return [CUSTOMARY[name]]


def imports_for(undefined: Sequence[str], code: str) -> list[str]:
    """The lines that define those of these names that have a customary meaning."""
    lines = (line for name in undefined if name in CUSTOMARY for line in _imports_of(name, code))
    return sorted(dict.fromkeys(lines), key=lambda line: not line.endswith("*"))
