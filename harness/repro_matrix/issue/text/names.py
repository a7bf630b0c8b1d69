"""From what people and imports call a package to its name on the index."""

import re
import sys

from packaging.utils import canonicalize_name

from repro_matrix.frameworks import FRAMEWORKS, family_of
from repro_matrix.issue.text.customary import ALIASES


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _table(text: str) -> dict[str, str]:
    return {name: target for entry in text.split() for name, _, target in [entry.partition("=")]}


MODULES = {framework.module: framework.name for framework in FRAMEWORKS} | _table("""
    absl=absl-py attr=attrs bio=biopython box2d=box2d-py bs4=beautifulsoup4 cairo=pycairo
    crypto=pycryptodome cv2=opencv-python dateutil=python-dateutil docx=python-docx dotenv=python-dotenv
    faiss=faiss-cpu fitz=pymupdf functorch=torch git=gitpython google.protobuf=protobuf grpc=grpcio
    haiku=dm-haiku imblearn=imbalanced-learn jwt=pyjwt levenshtein=levenshtein magic=python-magic
    mpl_toolkits=matplotlib opengl=pyopengl openssl=pyopenssl orbax=orbax-checkpoint ot=pot pil=pillow
    pkg_resources=setuptools _distutils_hack=setuptools pptx=python-pptx pylab=matplotlib _pytest=pytest
    pywt=pywavelets ruamel=ruamel-yaml serial=pyserial skimage=scikit-image sklearn=scikit-learn
    skopt=scikit-optimize sonnet=dm-sonnet tensorflow_core=tensorflow tree=dm-tree umap=umap-learn
    yaml=pyyaml zmq=pyzmq hydra=hydra-core google.auth=google-auth google.api_core=google-api-core
""")
SPOKEN = _table("""
    tf=tensorflow pytorch=torch numpy-base=numpy opencv=opencv-python sb3=stable-baselines3 cpython=python
    py=python python3=python ml-agents=mlagents ml-agents-envs=mlagents-envs pytables=tables
    matplotlib-base=matplotlib pytorch-cpu=torch pytorch-gpu=torch lxml-etree=lxml
""")
WELL_KNOWN = word_set("""
    python accelerate dask datasets diffusers flax gym gymnasium h5py jax jaxlib keras lightgbm matplotlib
    numba numpy onnx onnxruntime opencv-python paddlepaddle pandas pillow polars protobuf pyarrow pydantic
    pytorch-lightning scikit-learn scipy setuptools tensorboard tensorflow tokenizers torch torchaudio
    torchvision transformers xarray xgboost
    duckdb einops networkx pytest scikit-image seaborn statsmodels sympy zarr
""")
"""Taken for a package anywhere in a sentence. Any other name must be imported, or stand by its version."""
SYSTEM = word_set("""
    anaconda anaconda3 api bazel centos chrome clang cmake conda cuda cudatoolkit cudnn debian docker
    driver fedora gcc glibc hip java kernel libc linux llvm mac macos mkl miniconda miopen msvc nccl node
    nvcc nvidia openblas openssl os os-release pytorch-cuda rhel rocm ubuntu windows wsl xcode zlib
""")
"""These have versions too, and several are also the name of something else on the index."""
ORDINARY = word_set("""
    and at build but for from in is line of on or platform release runtime since than the to under until
    it use using v ver version was with
    current last latest major minor my new newer newest next old older previous recent same stable that this
""")
OWN_MODULES = word_set("""
    app common config constants core data dataset helper helpers lib main model models module modules net
    network settings src test tests tools train util utils
""")
"""A reporter's own files, whatever the index has under these names."""
REMOVED_FROM_PYTHON = (
    "asynchat asyncore audioop cgi crypt distutils imghdr imp lib2to3 parser pipes telnetlib"
)
STANDARD = frozenset([*sys.stdlib_module_names, *REMOVED_FROM_PYTHON.split(), "annotationlib", "compression"])
COMPANIONS = {"jax": "jaxlib"}
"""Needed, but for years not required. Its version is never above its principal's."""


def of_module(dotted: str) -> str | None:
    """None for the standard library, and for what could not be a package's name."""
    parts = dotted.lower().split(".")
    if dotted.partition(".")[0] in STANDARD:
        return None
    namespace = "-".join(parts[: 3 if parts[1:2] == ["cloud"] else 2]) if parts[0] == "google" else parts[0]
    name = MODULES.get(".".join(parts[:2])) or MODULES.get(parts[0]) or namespace
    return canonicalize_name(name) if is_name(name) else None


def of_word(word: str) -> str | None:
    name = canonicalize_name(word)
    if not is_name(word) or name in SYSTEM or name in ORDINARY:
        return None
    return SPOKEN.get(name) or MODULES.get(word.lower()) or name


def is_name(text: str) -> bool:
    """Nothing else reaches an index or an installer: no option, path or address is one."""
    valid = re.fullmatch(r"[A-Za-z]([\w.-]{0,78}[A-Za-z0-9])?", text, re.ASCII)
    return valid is not None and not text.lower().endswith((".whl", ".gz", ".zip", ".txt", ".py", ".tgz"))


def kin(name: str) -> str:
    """The same for every build of one package."""
    return re.sub(r"-(headless|gpu|cpu|binary|contrib)\b", "", family_of(name))


NICKNAMES = {alias: name for alias, module in _table(ALIASES).items() if (name := of_module(module))}
"""The package behind a customary name such as `np`."""
