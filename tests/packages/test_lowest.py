"""`resolution`, and `pre` as a version."""

from repro_matrix.monitor import Monitor
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.options import Options, open_project


def versions_by_id(project, monkeypatch):
    """Lock every environment. Returns their versions, and the notes that were given."""
    notes, options = [], Options(Monitor(), "local")
    monkeypatch.setattr(Monitor, "note", lambda _, text: notes.append(text))
    opened = open_project(project.folder / "matrix.yaml", Filters(), options)
    with options.session(opened.locks) as session:
        locks = {cell.environment.id: session.lock(cell.environment) for cell in opened.matrix.cells}
    seeds = ("pip", "setuptools")
    return {
        name: {key: package.version for key, package in lock.packages.items() if key not in seeds}
        for name, lock in locks.items()
    }, notes


def test_lower_bounds_get_the_dependencies_of_their_time_and_a_raised_one_is_named(
    offline, index, monkeypatch
):
    for version, day in (("1.0", "2024-03-01"), ("2.0", "2025-01-01"), ("3.0rc1", "2025-02-01")):
        index.add("bounded", version, day, ["below", "held>=2"])
        for name in ("below", "held", "free"):
            index.add(name, version, day)
    index.add("compiled", "1.0", "2015-01-01", tag="cp27-cp27mu-manylinux1_x86_64")
    index.add("compiled", "1.1", "2016-01-01", yanked=True)
    for version in ("1.2", "1.3"):
        index.add("compiled", version, "2017-01-01")
    requires = '["bounded>=0.9", "held>=1", "compiled~=1.0", "free<9"]'
    offline.write("pyproject.toml", f'[project]\nname = "mine"\nversion = "1"\ndependencies = {requires}')
    offline.write("matrix.yaml", "environments: {a: {project: ., resolution: [lowest, highest, pre]}}")
    index.add("held", "1.5", "2024-03-02")

    found, notes = versions_by_id(offline, monkeypatch)

    lowest = {"bounded": "1.0", "below": "1.0", "held": "2.0", "compiled": "1.2", "free": "2.0"}
    assert found["a/resolution-lowest"] == lowest
    assert found["a/resolution-highest"] == dict.fromkeys(lowest, "2.0") | {"compiled": "1.3"}
    assert found["a/resolution-pre"] == dict.fromkeys(lowest, "3.0rc1") | {"compiled": "1.3"}
    assert "So it has compiled 1.2 for 1.0, held 2.0 for 1.0." in notes[0]


def test_pre_takes_the_pre_release_of_one_package_and_a_final_release_that_is_newer(
    offline, index, monkeypatch
):
    for name, version in (("lib", "1.0"), ("lib", "2.0b1"), ("done", "1.0rc1"), ("done", "1.0")):
        index.add(name, version, "2024-01-01", ["other"])
    for version in ("1.0", "2.0b1"):
        index.add("other", version, "2025-01-01")
    offline.write("matrix.yaml", "environments: {a: {packages: {lib: [latest, pre], done: pre}}}")

    assert versions_by_id(offline, monkeypatch)[0] == {
        "a/lib-latest": {"lib": "1.0", "done": "1.0", "other": "1.0"},
        "a/lib-pre": {"lib": "2.0b1", "done": "1.0", "other": "1.0"},
    }
