import pytest

from repro_matrix.issue.text.choices import deciding
from repro_matrix.issue.text.report import Post, Report
from repro_matrix.issue.text.version_lines import version_lines
from support.reports import reading_of


def versions(text):
    mentions = reading_of(text).mentions
    said = {name: deciding([m for m in mentions if m.name == name]) for name in {m.name for m in mentions}}
    return {name: " or ".join(m.version for m in found) for name, found in said.items() if found}


LISTS = {
    "freeze": (
        "Flask==2.0.1\nml_dtypes==0.2\n-e git+https://x.example/y#egg=y",
        {"flask": "2.0.1", "ml-dtypes": "0.2"},
    ),
    "pip list": (
        "Package  Version\n-------- -------\nPyYAML   6.0\nsix      1.16.0",
        {"pyyaml": "6.0", "six": "1.16.0"},
    ),
    "conda list": (
        "numpy   1.21.5   py39h6c91a56_3\nnumpy-base  1.20.3  py39h_0\npytorch  1.12.1  cpu_py39  defaults\n"
        "cudatoolkit  11.3.1  h2bc3f7f_2\npython  3.9.13  haa1d7c7_1",
        {"numpy": "1.21.5 or 1.20.3", "torch": "1.12.1", "python": "3.9.13"},
    ),
    "conda export": (
        "  - scipy=1.7.3=py39hc147768_0\n  - pip:\n    - gym==0.21.0",
        {"scipy": "1.7.3", "gym": "0.21.0"},
    ),
    "poetry": (
        "  • Installing six (1.16.0)\n  - Updating urllib3 (1.26.15 -> 2.0.2)",
        {"six": "1.16.0", "urllib3": "2.0.2"},
    ),
    "pip's log": (
        "Requirement already satisfied: idna<4 in ./venv (from requests) (3.4)\n"
        "Successfully installed typing-extensions-4.6.0 pydantic-1.10.7",
        {"idna": "3.4", "typing-extensions": "4.6.0", "pydantic": "1.10.7"},
    ),
    "pip show": ("Name: Pillow\nVersion: 10.0.0\nSummary: pictures", {"pillow": "10.0.0"}),
    "collect_env": (
        "PyTorch version: 2.0.1+cu118\nCUDA used to build PyTorch: 11.8\nGCC version: (Debian 12) 12.2.0\n"
        "CMake version: version 3.25.1\nPython version: 3.10.6 (main, Mar 10 2023) [GCC 11.3.0]\n"
        "[pip3] numpy==1.24.3\n[conda] torchvision   0.15.2   pypi_0   pypi",
        {"torch": "2.0.1+cu118", "python": "3.10.6", "numpy": "1.24.3", "torchvision": "0.15.2"},
    ),
    "show_versions": (
        "python : 3.11.4.final.0\nOS : 6.1.0\n sklearn: 1.3.0\ndateutil : 2.8.2\nbs4 : None\npip : 23.2",
        {"python": "3.11.4", "scikit-learn": "1.3.0", "python-dateutil": "2.8.2", "pip": "23.2.*"},
    ),
    "a form": (
        "### TensorFlow version\n\nv2.3.0-rc2-23-gb36436b 2.3.0\n\n### CUDA version\n\n11.2.0\n\n"
        "- **Python version** (if any): 3.8\n- Keras version: tf 2.8",
        {"tensorflow": "2.3.0", "python": "3.8.*"},
    ),
    "a form's free answer": ("### Tensorflow Version\n\ntf 2.8", {"tensorflow": "2.8.*"}),
    "unlabelled": (
        "### Python and NumPy Versions:\n\n1.26.4\n3.12.2 | packaged by somebody | (main, Feb 16 2024)",
        {"numpy": "1.26.4", "python": "3.12.2"},
    ),
    "a table": ("| Package | Version |\n|---|---|\n| xarray | 2023.1.0 |", {"xarray": "2023.1.0"}),
    "a prompt": (">>> h5py.__version__\n'3.1.0'", {"h5py": "3.1.0"}),
    "two lists": ("Works:\n\nnumpy==1.23.5\n\nFails:\n\nnumpy==1.24.0", {"numpy": "1.24.0"}),
    "columns": ("| | good | bad |\n|-|-|-|\n| six | 1.15.0 | 1.16.0 |", {"six": "1.16.0"}),
    "rows": ("| six | result |\n|-|-|\n| 1.15.0 | ✅ |\n| 1.16.0 | ❌ |", {"six": "1.16.0"}),
    "a diff": ("-six==1.15.0\n+six==1.16.0", {"six": "1.16.0"}),
    "json": ('"idna": {\n"version": "3.4"\n},\n"none": {\n"version": null\n}', {"idna": "3.4.*"}),
    "one sign": ("Numpy=2.0\nPython= 3.9\nFoo = 1.2", {"numpy": "2.0.*", "python": "3.9.*", "foo": "1.2.*"}),
    "one line": ("Python 3.11, jax=0.4.1; six-1.16.0", {"python": "3.11.*", "jax": "0.4.1", "six": "1.16.0"}),
    "remarks": ("scipy 1.8.1 (ok)\nscipy 1.9.0 (broken)", {"scipy": "1.9.0"}),
    "a question": ("#### What version of idna are you using?\n\n3.4.1", {"idna": "3.4.1"}),
    "a nickname": (">>> np.__version__\n'2.1.0'", {"numpy": "2.1.0"}),
    "an alias": ("In [1]: import sympy as s\nIn [2]: s.__version__\nOut[2]: '1.12'", {"sympy": "1.12"}),
    "a comment": ("import six\nprint(six.__version__)  # 1.16.0", {"six": "1.16.0"}),
    "several echoes": (
        ">>> print(sys.version); print(scipy.__version__, idna.__version__)\n"
        "3.12.1 (main, Jan 1 2024) [GCC 12.2.0]\n1.13.0 3.4",
        {"python": "3.12.1", "scipy": "1.13.0", "idna": "3.4"},
    ),
    "bare, out of order": (
        "### Python and NumPy Versions:\n2.2.0\n3.13.1",
        {"numpy": "2.2.0", "python": "3.13.1"},
    ),
    "bare, no names": ("### Version\n\n1.4.2", {"": "1.4.2"}),
    "settings": ("gamma: 0.99\nstrength: 1.0", {}),
}
SENTENCES = {
    "I have TF2.11 on python3.9.": {"tensorflow": "2.11.*", "python": "3.9.*"},
    "我用的是pandas1.5.3版本，Python版本是3.8": {"pandas": "1.5.3", "python": "3.8.*"},
    "Uso la versión 1.24.0 de numpy en Ubuntu 22.04": {"numpy": "1.24.0"},
    "scipyのバージョンは1.13.0です": {"scipy": "1.13.0"},
    "Mit PyTorch (Version 2.1) und CUDA 12.1 geht es nicht": {"torch": "2.1.*"},
    "pip gave me importlib-metadata version 5 today": {"importlib-metadata": "5.*"},
    "It broke under NumPy 2": {"numpy": "2.*"},
    "After upgrading pandas from 1.0.5 to 1.1.0 it fails": {"pandas": "1.1.0"},
    "numpy 1.23.5 works, but 1.24.0 does not": {"numpy": "1.24.0"},
    "It does not work with scipy 1.13.0. Downgrading to scipy 1.12.0 helps": {"scipy": "1.13.0"},
    "With werkzeug==3.0.0 it takes 2.5 s and 1.5 GB": {"werkzeug": "3.0.0"},
    "That was fine under `xarray-2022.3.0`; since `xarray-2022.6.0` it is not": {"xarray": "2022.6.0"},
    "Releases of SciPy that I tried: 1.12 (fine), 1.14.0 (wrong).": {"scipy": "1.14.0"},
    "I tried numpy 1.25 (ok) 1.26 (ok) 2.0 (crash)": {"numpy": "2.0.*"},
    "numpy 1.23.5 ✅ / 1.26.4 ❌": {"numpy": "1.26.4"},
    "❌ numpy 1.23.5 ✅ numpy 1.26.4": {"numpy": "1.23.5"},
    "numpy 1.23.5 good | 1.26.4 bad": {"numpy": "1.26.4"},
    "Pinning numpy==1.23.5 makes it go away, 1.26.4 dies.": {"numpy": "1.26.4"},
    "It is fine on pandas 1.5 and wrong on 2.0": {"pandas": "2.0.*"},
    "It works with numpy 1.25, 1.26 but not with 2.0": {"numpy": "2.0.*"},
    "The server has scipy 1.7.3, and there all is well. Here it is scipy 1.9.1": {"scipy": "1.9.1"},
    "My old laptop has numpy 1.26.4 and no such trouble": {},
    "This didn't happen in pandas 1.5.3": {},
    "It worked before numpy 2.0": {"numpy": "2.0.*"},
    "It worked until I upgraded pandas to 2.2.0": {"pandas": "2.2.0"},
    "With pandas 2.2.0, the first call works, but the second crashes": {"pandas": "2.2.0"},
    "With pandas 2.2.0, code that worked before gives 3": {"pandas": "2.2.0"},
    "It began with numpy 1.24.0. I am using numpy 1.26 now": {"numpy": "1.26.* or 1.24.0"},
    "I am now on numpy 2.0.\n\nnumpy==1.26.4": {"numpy": "2.0.* or 1.26.4"},
    "I am using pandas 2.1.\n\npandas==2.1.0": {"pandas": "2.1.0"},
    "With numpy 1.26 the sum is 2.0 instead of 1.5, and rounds to 2.1": {"numpy": "1.26.*"},
    "The pandas here is 1.3.2.": {"pandas": "1.3.2"},
    "I moved to the new major release **(1.0)** today": {"": "1.0.*"},
    "It fails on numpy 2.0 (1.26 was fine)": {"numpy": "2.0.*"},
    "This is a regression from pandas 1.5.3.": {},
    "pandas 1.5.3 returned a list, pandas 2.0.1 returns a tuple": {"pandas": "2.0.1 or 1.5.3"},
    "Last working version: 1.8.1\nFirst broken version: 1.9.0": {"": "1.9.0"},
    "`np.__version__` gives `2.0.0`": {"numpy": "2.0.0"},
    "Tests pass with idna==2.5. They fail with idna==2.6": {"idna": "2.6.*"},
    "I tried polars 1.0.0-beta.1": {"polars": "1.0.0b1"},
    "The docs ask for torch>=1.5.1": {},
    "I went from Python 3.9 -> 3.11": {"python": "3.11.*"},
    "I cannot see it with idna 3.3.0. With idna 3.4.0 I do": {"idna": "3.4.0"},
    "mpiexec -np 4 python run.py": {},
    '$ pip install -U "numpy<2" gym==0.21.0 --index-url https://x.example/simple': {
        "numpy": "<2",
        "gym": "0.21.0",
    },
    r"It is in C:\Users\me\Python310\lib\site-packages\six-1.16.0.dist-info": {
        "python": "3.10.*",
        "six": "1.16.0",
    },
}


@pytest.mark.parametrize("kind", LISTS)
@pytest.mark.parametrize("fence", ["", "```"])
def test_lists_and_forms(kind, fence):
    text, wanted = LISTS[kind]
    assert versions(f"{fence}\n{text}\n{fence}" if kind != "two lists" else text) == wanted


@pytest.mark.parametrize("text", SENTENCES)
def test_sentences(text):
    assert versions(text) == SENTENCES[text]


def test_a_list_outweighs_a_sentence_and_an_error_message_says_nothing():
    text = """
        # Broken since numpy 1.24.0
        ```
        ImportError: this needs protobuf 3.19.0
        Downgrade to pandas 1.0.0
        ```
        numpy==1.26.4
    """
    assert versions(text) == {"numpy": "1.26.4"}


@pytest.mark.parametrize(
    ("versions_only", "other"),
    [
        (["Numpy=2.0", "Python= 3.9", "CUDA = 11.8", "Foo=1.2"], ["import numpy", "numpy.ones(3)"]),
        (["sympy=1.14", "xarray-2022.6.0", "scipy==1.9  # or later"], ["import sympy"]),
        (["Numpy=2", "Python= 3", "Windows=11"], ["seed=1", "datasets = 3", "print(datasets)"]),
        (["TF=2.4"], ["import tensorflow"]),
        (["Numpy=2.0"], ["x=1.5", "print(x)"]),
        ([">>> np.__version__", "'2.5.0'"], [">>> np.ones(1).sum()", "1.0"]),
        ([">>> import sys, six; print(six.__version__); print(sys.version)", "1.16.0", "3.13.0"], []),
        ([], ["lr=0.1", "py = 3.9", "tf = 10.0", "kernel = 1.5", "solve(tf, kernel)"]),
        ([], ["mix = dict(", "    datasets=0.5,", ")"]),
        ([], ["print(six.__version__)", "six.go()"]),
    ],
)
def test_lines_that_only_state_versions(versions_only, other):
    lines = Report.of("report.md", [Post("\n".join([*versions_only, *other]))]).lines
    assert [lines[at].text for at in sorted(version_lines(lines))] == versions_only


def test_options_paths_and_addresses_are_never_packages():
    text = "pip install -r reqs.txt -i mirror --pre ./local x.whl git+https://x.example/y a@b ../up idna"
    assert [mention.name for mention in reading_of(f"{text}; echo six").mentions] == ["idna"]


@pytest.mark.parametrize(
    ("text", "device", "matters"),
    [
        ("Is CUDA available: False\nGPU models and configuration: GeForce GT 710", "cpu", False),
        ("Is CUDA available: True\nGPU 0: Tesla T4\nGPU 1: Tesla T4", "cuda-x2", False),
        ("GPU model and memory: _No response_", "cpu", False),
        ("import httpx\nhttpx.AsyncClient('barracuda')", "cpu", False),
        ("Only with 4x A100", "cuda-x4", False),
        ("import torch\ntorch.ones(1).to('cuda:1')", "cuda-x2", True),
        (
            "import torch\ntorch.ones(1).to('cuda:1')\nRuntimeError: CUDA error: invalid device ordinal",
            "cuda",
            True,
        ),
        ("RuntimeError: No CUDA GPUs are available", "cuda-none", True),
        ("torch 2.0.1+rocm5.4.2\nRuntimeError: HIP error: invalid device function", "rocm", True),
        (
            "RuntimeError: CUDA out of memory. Tried 2 GiB (GPU 0; 3.82 GiB total capacity)",
            "reported-gpu",
            True,
        ),
    ],
)
def test_devices(text, device, matters):
    hint = reading_of(text).hint
    assert (hint.device.name, hint.matters) == (device, matters)
