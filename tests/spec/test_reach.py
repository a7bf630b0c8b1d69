from dataclasses import replace

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.reach import check_selectors
from repro_matrix.spec.suite import cases_of

MATRIX = """
environments:
  usual: {packages: {torch: 2.1.0, nvidia-cublas-cu12: "*"}}
  rare: {default: false, packages: {torch: 1.7.1}, devices: [cuda]}
"""


@pytest.mark.parametrize(
    ("entry", "locked", "message"),
    [
        ("needs: {device: cuda}", True, None),
        ("needs: {platform: linux-aarch64}", True, None),
        ("needs: {packages: {numpy: '*'}}", False, None),
        ("needs: {packages: {numpy: '*'}}", True, "no cell of .* meets these `needs`"),
        ("needs: {packages: {torch: '>=2'}, device: cuda}", False, "no cell of .* meets these `needs`"),
        ("expect: [when: {packages: {troch: '<2'}}]", False, "'troch'. Did you mean 'torch'"),
        ("expect: [when: {packages: {jax: '*', nvidia-cublas-cu11: '*'}}]", True, None),
    ],
)
def test_a_selector_is_set_against_the_whole_matrix(repro, entry, locked, message):
    repro.write("matrix.yaml", MATRIX)
    repro.write("cases/c/repro.py")
    repro.write("cases/c/case.yaml", f"checks: {{repro.py: {{{entry}}}}}")
    matrix = read_matrix(repro.folder)

    def check():
        cases = cases_of(matrix, required=True)
        check_selectors(cases, matrix, lambda c: replace(c.typed_facts("linux-x86_64"), partial=not locked))

    if message:
        with pytest.raises(ConfigError, match=rf"case\.yaml:1: .*{message}"):
            check()
    else:
        check()
