from dataclasses import replace

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.reach import check_selectors
from repro_matrix.spec.suite import cases_of
from support.cli import HOST

MATRIX = """
environments:
  usual: {packages: {torch: 2.1.0, nvidia-cublas-cu12: "*"}}
  rare: {default: false, packages: {torch: 1.7.1}, devices: [cuda]}
"""


@pytest.mark.parametrize(
    ("entry", "locked", "answer"),
    [
        ("needs: {device: cuda}", True, []),
        ("needs: {platform: linux-aarch64}", True, []),
        ("needs: {packages: {numpy: '*'}}", False, []),
        ("needs: {packages: {numpy: '*'}}", True, ["c repro.py"]),
        ("needs: {packages: {torch: '>=2'}, device: cuda}", False, ["c repro.py"]),
        ("expect: [when: {packages: {troch: '<2'}}]", False, "'troch'. Did you mean 'torch'"),
        ("expect: [when: {packages: {jax: '*', nvidia-cublas-cu11: '*'}}]", True, []),
    ],
)
def test_a_selector_is_set_against_the_whole_matrix(repro, entry, locked, answer):
    repro.write("matrix.yaml", MATRIX)
    repro.write("cases/c/repro.py")
    repro.write("cases/c/case.yaml", f"checks: {{repro.py: {{{entry}}}}}")
    matrix = read_matrix(repro.folder)

    def check():
        cases = cases_of(matrix, required=True)
        return check_selectors(
            cases, matrix, lambda c: replace(c.typed_facts("linux-x86_64"), partial=not locked)
        )

    if isinstance(answer, str):
        with pytest.raises(ConfigError, match=rf"case\.yaml:1: .*{answer}"):
            check()
    else:
        assert check() == answer


def test_a_check_that_no_cell_suits_is_named_and_the_others_run(repro):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/test_a.py", "def test_cpu(): pass\ndef test_gpu(): pass")
    repro.write("cases/c/case.yaml", "checks: {'*::test_gpu': {needs: {device: cuda}}}")
    run = repro("run", *HOST)
    assert (run.verdicts, run.data["unsuited"]) == ({"test_cpu": "passed"}, ["c *::test_gpu"])
    assert "meets the `needs` of: c *::test_gpu" in run.text
