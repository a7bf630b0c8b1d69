"""`prints`, `never_prints` and `warnings`."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.agent.texts import Scanner, occurs
from repro_matrix.results.observation import Warned
from repro_matrix.results.verdict import judge
from repro_matrix.spec.discovery import find_cases

WARNS = "import warnings\nwarnings.warn('old  way', FutureWarning)\n"


@pytest.fixture
def verdicts(repro, observed):
    """Takes each script's code and its entry under `checks`. Gives its verdict and what was seen."""

    def run(commands=None, **scripts):
        for name, (code, _) in scripts.items():
            repro.write(f"c/{name}.py", code)
        checks = {name if name in (commands or {}) else f"{name}.py": e for name, (_, e) in scripts.items()}
        own = [name for name in checks if name.endswith(".py")]
        repro.write("c/case.yaml", yaml.dump({"scripts": own, "commands": commands, "checks": checks}))
        (case,) = find_cases({repro.folder / "c": "here"})
        seen = {name.removesuffix(".py"): o for name, o in observed().items()}
        return {name: judge(o, case.signatures(o.check))[0] for name, o in seen.items()}, seen

    return run


@pytest.mark.parametrize(
    ("text", "printed", "found"),
    [
        ("0.5", "loss 0.5.", True),
        ("0.5", "0.55 10.5 -0.5 0.5e-3", False),
        ("1", "epoch-1", True),
        ("0.", "[0.7]", False),
        ("valid", "invalid validate", False),
        ("[1 2]\n[3 4]", "[1  2]\r\n [3 4]", True),
        ("all ok", "all \x1b[32mok\x1b[0m", True),
    ],
)
def test_a_text_is_matched_whole_and_whatever_the_spacing(text, printed, found):
    assert occurs(text, printed) is found


@given(
    st.lists(st.sampled_from(["é 1", "1", ".5", " ", "\n" * 200, "x" * 100, "\x1b[1m"])), st.integers(1, 300)
)
def test_how_the_output_is_divided_makes_no_difference(parts, size):
    printed, scanner = "".join(parts), Scanner(["é 1", "1.5"], whole_words=True)
    for start in range(0, len(printed.encode()), size):
        scanner.add(printed.encode()[start : start + size])
    scanner.add(b"", is_last=True)
    assert set(scanner.found) == {text for text in ("é 1", "1.5") if occurs(text, printed)}


def test_printed_text_decides_even_where_the_log_is_cut(verdicts):
    long = "print('. ' * 200000, 'loss nan', '. ' * 200000)"
    found, seen = verdicts(
        right=("print('sum', 3)", {"prints": "sum 3", "never_prints": ["4"]}),
        wrong=("print('sum', 30)", {"prints": "sum 3"}),
        hidden=(long, {"never_prints": "nan"}),
        shown=(long, {"prints": "loss nan"}),
        error=("import sys; sys.stderr.write('ValueError')", {"never_prints": "Error"}),
    )
    assert found == dict.fromkeys(["right", "shown"], "passed") | dict.fromkeys(
        ["wrong", "hidden", "error"], "regressed"
    )
    assert seen["hidden"].printed_is_cut
    assert "nan" not in seen["hidden"].output
    assert (seen["wrong"].failure.kind, seen["wrong"].failure.message.splitlines()[-1]) == (
        "output",
        "sum 30",
    )


def test_wrong_output_can_be_expected_but_no_other_failure_excuses_it(verdicts):
    wrong_value = {"prints": "10", "expect": {"fails": {"output": True, "message": "0"}}}
    raises = {"prints": "end", "never_prints": "nan", "expect": {"fails": {"message": "nan"}}}
    one_text = {"never_prints": ["nan", "inf"], "expect": {"fails": {"output": True, "message": "nan"}}}
    found, _ = verdicts(
        same=("print(0)", wrong_value),
        other=("print(0.5)", wrong_value),
        mended=("print(10)", wrong_value),
        both=("print('nan'); raise ValueError('nan')", raises),
        one=("print('nan')", one_text),
        more=("print('nan inf')", one_text),
    )
    changed = dict.fromkeys(["other", "both", "more"], "changed")
    assert found == {"same": "reproduced", "mended": "fixed", "one": "reproduced", **changed}


def test_warnings_are_always_noted_and_fail_where_the_case_says(verdicts):
    hidden = "import warnings\nwarnings.warn_explicit('gone', DeprecationWarning, 'library.py', 1)"
    caught = "import warnings\nwith warnings.catch_warnings(record=True): warnings.warn('meant')"
    child = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {WARNS!r}], capture_output=True)"
    expected = {"warnings": "error", "expect": {"fails": {"type": "FutureWarning", "message": "old way"}}}
    many = "import warnings\nfor n in range(300): warnings.warn(str(n))\n" + WARNS
    found, seen = verdicts(
        {"tests": "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest tests.py", "unseen": "python -I unseen.py"},
        allowed=(WARNS, {}),
        another=(WARNS, {"warnings": ["UserWarning", {"message": "new way"}]}),
        caught=(caught, {"warnings": "error"}),
        expected=(WARNS, expected),
        logged=("import logging\nlogging.captureWarnings(True)\n" + WARNS, {"warnings": "Warning"}),
        hidden=(hidden, {"warnings": "DeprecationWarning"}),
        child=(child, {"warnings": "error"}),
        many=(many, {"warnings": "FutureWarning"}),
        tests=(f"def test_a(): exec({WARNS!r})", {"warnings": "FutureWarning"}),
        unseen=(WARNS, {"warnings": "error"}),
    )
    assert found == {
        **dict.fromkeys(["allowed", "another", "caught"], "passed"),
        **dict.fromkeys(["logged", "hidden", "child", "many", "tests"], "regressed"),
        "expected": "reproduced",
        "unseen": "broken",
    }
    assert seen["allowed"].warnings == (Warned("FutureWarning", "old  way", "builtins"),)
    assert seen["child"].failure.kind == "warning"
