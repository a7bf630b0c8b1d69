import pytest

from support.cli import DOCKER, LOCAL

EXTENSION = """
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""


def setup_py(name, arguments, before=""):
    return (
        f"{before}\nfrom setuptools import Extension, setup\nsetup(name={name!r}, version='1.0', {arguments})"
    )


@pytest.mark.docker
def test_c_is_compiled_and_the_compiler_stays_out_of_the_image(repro, index, novel):
    setup = setup_py(novel, "ext_modules=[Extension('native', ['native.c'])]")
    index.add_source(novel, "1.0", "2023-03-01", {"setup.py": setup, "native.c": EXTENSION})
    repro.matrix(e=f"packages: {{{novel}: 1.0}}, index: ['{index.url}']")
    repro.write("cases/c/repro.py", "import native, shutil\nassert not shutil.which('gcc')")
    assert repro("run", *DOCKER).only["verdict"] == "passed"


@pytest.mark.network
@pytest.mark.parametrize(
    ("arguments", "before"),
    [
        ("install_requires=['six'], extras_require={'all': ['zzdep>=3.']}", ""),
        ("install_requires=['six']", "import Cython"),
    ],
    ids=["metadata-that-uv-rejects", "undeclared-build-dependency"],
)
def test_what_installed_in_its_day_installs_now(repro, index, arguments, before):
    files = {
        "setup.py": setup_py("zzlegacy", f"py_modules=['zzlegacy'], {arguments}", before),
        "zzlegacy.py": "",
    }
    index.add_source("zzlegacy", "1.0", "2022-11-01", files)
    repro.matrix(e=f"packages: {{zzlegacy: 1.0}}, index: ['{index.url}']")
    repro.write("cases/c/repro.py", "import six, zzlegacy")
    assert repro("run", *LOCAL).only["verdict"] == "passed"


@pytest.mark.network
def test_a_source_that_cannot_be_built_breaks_its_cell_with_the_cause(repro, index):
    index.add_source("zzbad", "1.0", "2023-03-01", {"setup.py": "raise SystemExit('needs libfoo')"})
    repro.matrix(e=f"packages: {{zzbad: 1.0}}, index: ['{index.url}']")
    repro.write("cases/c/repro.py")
    result = repro("run", *LOCAL).only
    assert result["verdict"] == "broken"
    assert "needs libfoo" in result["reason"]
