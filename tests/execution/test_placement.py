import shutil
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.execution.nodes.placement import MAX_CELLS, Job, Node, assign
from support.cli import ROOT


def placed(jobs, nodes):
    return {job.id: node.id for job, node in assign(jobs, nodes)}


def test_a_cell_goes_to_the_node_that_holds_its_image():
    nodes = [Node("a", "", 1, images={"y"}), Node("b", "", 1, images={"x"})]
    assert placed([Job("1", "x"), Job("2", "y")], nodes) == {"1": "b", "2": "a"}


def test_an_idle_node_builds_what_no_other_holds():
    nodes = [Node("a", "", 1, images={"x"}), Node("b", "", 1)]
    assert placed([Job("1", "x"), Job("2", "x"), Job("3", "y")], nodes) == {"1": "a", "3": "b"}


def test_gpus_are_kept_for_the_cells_that_need_them():
    nodes = [Node("a", "", 1, gpus=2, images={"x"}), Node("b", "", 1)]
    assert placed([Job("1", "x"), Job("2", "y", gpus=2)], nodes) == {"1": "b", "2": "a"}


def test_a_retry_waits_for_another_node_if_there_is_one():
    job, suspect = Job("1", "x", lost_on=["a"]), Node("a", "", 1)
    assert placed([job], [suspect, Node("b", "", 1, jobs=[Job("0", "x")])]) == {}
    assert placed([job], [suspect, Node("b", "", 1, trouble="lost")]) == {"1": "a"}


@given(
    st.lists(st.tuples(st.sampled_from("xyz"), st.integers(0, 3)), max_size=12),
    st.lists(st.tuples(st.integers(1, 6), st.integers(0, 3)), max_size=4),
)
def test_no_node_is_overfilled_and_none_idles_beside_a_cell_that_fits(needs, sizes):
    jobs = [Job(str(number), *need) for number, need in enumerate(needs)]
    nodes = [Node(str(number), "", *size) for number, size in enumerate(sizes)]
    where = placed(jobs, nodes)
    assert sum(len(node.jobs) for node in nodes) == len(where)
    for node in nodes:
        places = min(node.cpus, MAX_CELLS) - len(node.jobs)
        gpus = node.gpus - sum(job.gpus for job in node.jobs)
        assert min(places, gpus) >= 0
        assert not places or all(job.gpus > gpus for job in jobs if job.id not in where)


def test_a_node_whose_emulator_differs_has_another_version(tmp_path):
    copy = shutil.copytree(
        ROOT / "harness", tmp_path / "harness", ignore=shutil.ignore_patterns("__pycache__")
    )

    def version():
        code = "from repro_matrix.execution.nodes.work import version; print(version())"
        return subprocess.check_output([sys.executable, "-c", code], cwd=copy)

    before = version()
    with (copy / "repro_matrix/emulator/csrc/memory.c").open("a") as source:
        source.write("// another commit\n")
    assert version() != before
