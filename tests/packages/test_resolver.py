"""Resolving, against a loopback index whose dates the test chooses and against the real one."""

import contextlib
import platform

import pytest
import yaml

from support.cli import DOCKER, LOCAL, x86_only
from support.index import LocalIndex

pytestmark = pytest.mark.network

MACHINE = platform.machine()
OTHER = "aarch64" if MACHINE == "x86_64" else "x86_64"


@pytest.fixture
def dated(index):
    index.add("zzframe", "1.0", "2023-03-01", ["zzdep"])
    index.add("zzframe", "1.1", "2023-06-01", ["zzdep"], yanked=True)
    index.add("zzframe", "1.2", "2023-07-01", ["zzdep>=4"])
    index.add("zzframe", "2.0", "2024-01-01", ["zzdep"])
    index.add("zzframe", "3.0rc1", "2024-06-01", ["zzdep"])
    index.add("zzdep", "1", "2023-01-01")
    index.add("zzdep", "2", "2023-03-02T11:00:00Z")
    index.add("zzdep", "3", "2023-03-02T13:00:00Z")
    index.add("zzdep", "4", "2023-08-01")
    index.add("zzdep", "5", "2024-03-01")
    index.add("zzdep", "1.5", "2024-04-01")  # a backport
    return index


def locked(run):
    return {
        item["id"]: {name[2:]: version for name, version in item["packages"].items() if name.startswith("zz")}
        for item in run.data["environments"]
    }


def test_time_is_part_of_an_environment(repro, dated):
    repro.matrix(
        day_after="packages: {zzframe: 1.0.0}",
        yanked="packages: {zzframe: 1.1}",
        series="packages: {zzframe: 1.*}",
        latest="packages: {zzframe: latest}",
        unpinned="packages: {zzframe: '<2'}",
        by_date="packages: {zzframe: 2.0}, as_of: 2023-01-01",
        by_now="packages: {zzframe: 1.0}, as_of: now",
        by_name="packages: {zzframe: 2.0, zzdep: 1.5}, as_of: zzframe",
        later_range="packages: {zzframe: 1.0, zzdep: '>=4'}",
    )
    run = repro("lock", *LOCAL, env=dated.as_default())
    assert locked(run) == {
        "day_after": {"frame": "1.0", "dep": "2"},
        "yanked": {"frame": "1.1", "dep": "3"},
        "series": {"frame": "1.2", "dep": "4"},  # its dependency came a month after it
        "latest": {"frame": "2.0", "dep": "5"},
        "unpinned": {"frame": "1.2", "dep": "5"},
        "by_date": {"frame": "2.0", "dep": "1"},
        "by_now": {"frame": "1.0", "dep": "5"},
        "by_name": {"frame": "2.0", "dep": "1.5"},
        "later_range": {"frame": "1.0", "dep": "4"},
    }
    entries = yaml.safe_load((repro.folder / "matrix.lock").read_text())["environments"]
    assert entries["by_name"]["locked"][f"linux-{MACHINE}"]["as_of"] == "2024-01-02T12:00:00Z"
    period = run.data["environments"][0]["packages"]
    assert (period["pip"], period["setuptools"]) == ("23.0.1", "67.4.0")


def test_an_undated_extra_index_is_held_to_the_date_too(repro, dated):
    with contextlib.closing(LocalIndex()) as extra:
        extra.add("zzframe", "1.0+cpu", None, ["zzdep"])
        extra.add("zzdep", "5", None)
        repro.matrix(e=f"packages: {{zzframe: 1.0}}, index: ['{extra.url}']")
        run = repro("lock", *LOCAL, env=dated.as_default())
    assert locked(run) == {"e": {"frame": "1.0+cpu", "dep": "2"}}


def test_an_entry_stays_in_force_until_its_text_changes_or_is_upgraded(repro, dated):
    env, path = dated.as_default(), repro.folder / "matrix.lock"
    repro.matrix(e="packages: {zzframe: [latest]}")
    repro("lock", *LOCAL, env=env)
    first = path.read_text()
    assert "://" not in first
    dated.add("zzframe", "2.1", "2024-07-01")
    dated.requests.clear()

    repro("lock", *LOCAL, env=env)
    assert (path.read_text(), dated.requests) == (first, [])

    repro.matrix(renamed="packages: {zzframe: [latest, 1.0]}")
    assert locked(repro("lock", *LOCAL, env=env))["renamed/zzframe-latest"]["frame"] == "2.0"
    assert "  e/zzframe-latest" not in path.read_text()
    assert locked(repro("lock", "--upgrade", *LOCAL, env=env))["renamed/zzframe-latest"]["frame"] == "2.1"


def test_each_mistake_gets_one_message_and_the_rest_is_locked(repro, dated):
    dated.add("zzold", "1.0", "2020-01-01", tag=f"cp37-cp37m-manylinux2014_{MACHINE}")
    dated.add("zzelsewhere", "1.0", "2023-01-01", tag=f"cp311-cp311-manylinux2014_{OTHER}")
    repro.matrix(
        good="packages: {zzframe: 1.0}",
        gone="packages: {zzframe: 1.5}",
        conflict="packages: {zzframe: 1.2, zzdep: 2}",
        unknown="packages: {zz-no-such-package-anywhere: 1}",
        wrong_python="packages: {zzold: 1.0}",
        other_platform="packages: {zzelsewhere: 1.0}",
        conda="conda: {zlib: 1.2.99}",
    )
    run = repro("lock", *LOCAL, env=dated.as_default())
    found = {item["id"]: item for item in run.data["environments"]}
    assert run.status == 2
    assert (found["good"]["status"], found["other_platform"]["status"]) == ("locked", "skipped")
    assert found["other_platform"]["reason"] == f"no build of zzelsewhere 1.0 for linux-{MACHINE}"
    for name, words in {
        "gone": "matrix.yaml:4: environments.gone.packages.zzframe: zzframe 1.5 does not exist on the index. "
        "The nearest releases that do: 1.1, 1.2, 2.0.",
        "conflict": "zzframe==1.2 depends on zzdep>=4",
        "unknown": "no index has a package named",
        "wrong_python": "zzold 1.0 supports Python 3.7",
        "conda": "does not exist on conda-forge. The nearest releases that do: ",
    }.items():
        assert words in found[name]["reason"]
        assert run.text.count(found[name]["reason"]) == 1


def test_compiled_code_older_than_the_python_moves_to_its_first_wheel(repro, index):
    index.add("zzapp", "1.0", "2021-01-01", ["zzfast"])
    index.add("zzfast", "1.0", "2020-01-01", tag=f"cp38-cp38-manylinux2014_{MACHINE}")
    index.add_source("zzfast", "1.0", "2020-01-01", {"setup.py": "raise SystemExit('too old')"})
    for version, date in [("2.0", "2022-11-01"), ("3.0", "2023-11-01")]:
        index.add("zzfast", version, date, tag=f"cp311-cp311-manylinux2014_{MACHINE}")
    repro.matrix(e="packages: {zzapp: 1.0}")
    assert locked(repro("lock", *LOCAL, env=index.as_default())) == {"e": {"app": "1.0", "fast": "2.0"}}


def test_auto_takes_a_python_of_the_time_that_has_wheels(repro):
    repro.write("matrix.yaml", "environments: {e: {packages: {numpy: [1.26.4]}}}")
    (found,) = repro("lock", *LOCAL).data["environments"]
    assert found["python"].startswith("3.11.")  # 3.12 was four months old


def test_pytest_never_moves_a_version_under_test_and_scripts_do_not_see_it(repro):
    repro.matrix(e="packages: {packaging: '20.4'}")
    repro.write("cases/c/test_a.py", "import packaging\ndef test_a(): assert packaging.__version__ == '20.4'")
    repro.write("cases/c/repro.py", "import importlib.util\nassert not importlib.util.find_spec('pytest')")
    results = repro("run", *LOCAL).by_check
    assert {result["verdict"] for result in results.values()} == {"passed"}
    assert int(results["test_a"]["packages"]["pytest"].split(".")[0]) >= 8
    assert "pytest" not in results["repro.py"]["packages"]


@pytest.mark.docker
@x86_only
def test_conda_packages_are_respected_and_not_installed_twice(repro):
    repro.matrix(e="conda: {six: 1.16.0}, packages: {python-dateutil: 2.8.2}")
    repro.write("cases/c/repro.py", "import dateutil.parser, six\nassert six.__version__ == '1.16.0'")
    result = repro("run", *DOCKER).only
    assert (result["verdict"], result["packages"]["six"]) == ("passed", "1.16.0")
    lock = yaml.safe_load((repro.folder / "matrix.lock").read_text())["environments"]["e"]["locked"]
    assert "six" not in lock["linux-x86_64"]["packages"]


@x86_only
def test_another_platform_can_be_locked_from_here(repro):
    repro.matrix(e="packages: {numpy: 1.26.4}")
    run = repro("lock", "--platform", "linux-aarch64", "--platform", "linux-x86_64", *LOCAL)
    lock = yaml.safe_load((repro.folder / "matrix.lock").read_text())["environments"]["e"]["locked"]
    assert run.status == 0
    assert lock["linux-aarch64"]["packages"]["numpy"] != lock["linux-x86_64"]["packages"]["numpy"]
