import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.agent.names import covers, selects


@pytest.mark.parametrize(
    ("pattern", "check", "covered", "selected"),
    [
        ("t.py", "t.py::test_a", True, True),
        ("t.py::test_a", "t.py::test_a[1-2]", True, True),
        ("t.py::test_a", "t.py::test_ab", False, False),
        ("t.py::test_a[1]", "t.py::test_a[1]", True, True),
        ("t.py::test_a[12]", "t.py::test_a1", False, False),
        ("t.py::*", "t.py", True, True),
        ("t.py::test_a", "t.py", False, False),
        ("*::test_?", "sub/t.py::test_a", True, True),
        ("test_a", "t.py::Class::test_a", False, True),
    ],
)
def test_globs(pattern, check, covered, selected):
    assert (covers(pattern, check), selects(pattern, check)) == (covered, selected)


@given(st.text(max_size=30))
def test_any_id_selects_itself(check):
    assert selects(check, check)
