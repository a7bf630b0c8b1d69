"""Commands as they are typed, and the keys of a case that go with them."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.errors import ConfigError
from repro_matrix.spec.command import Command, parse_command
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.suite import cases_of

WORDS = st.text(st.characters(exclude_characters="\0", codec="utf-8"), max_size=8)


@pytest.mark.parametrize(
    "arguments",
    [
        r"""a 'b  c' "d;e" f\ g '' x=1""",
        "a \\\n  --b=c#d  # a comment; with > in it",
        r'''"print(\"\$HOME\", '\n')" 5$ "\\"''',
        "-c 'one\ntwo'",
    ],
)
def test_it_is_split_as_a_shell_splits_it(arguments):
    by_shell = subprocess.run(
        ["sh", "-c", f"printf '%s\\0' {arguments}"], capture_output=True, text=True, check=True
    )
    assert parse_command(f"run {arguments}").arguments[1:] == tuple(by_shell.stdout.split("\0")[:-1])


@given(st.lists(WORDS), st.dictionaries(st.sampled_from(["A", "b_2"]), WORDS))
def test_its_text_reads_back(arguments, variables):
    command = Command(("python", *arguments), variables)
    assert parse_command(command.text) == command


@pytest.mark.parametrize(
    "text",
    [
        "a | b",
        "a && b",
        "a; b",
        "a 2>&1",
        "a $HOME",
        'a "$(b)"',
        "a `b`",
        "a\nb",
        "a # c\nb",
        "a 'b",
        "A=1",
        "",
    ],
)
def test_what_only_a_shell_could_do_is_refused(text):
    with pytest.raises(ValueError, match=r"shell|the command"):
        parse_command(text)


@pytest.mark.parametrize(
    ("text", "program", "needs_pytest"),
    [
        ("python -W error -m pytest -x", "pytest", True),
        ("mpiexec -n 2 pytest", "mpiexec", True),
        ("python3 train.py -m big", "python3", False),
        ("/usr/bin/torchrun a.py", "torchrun", False),
    ],
)
def test_what_it_runs(text, program, needs_pytest):
    command = parse_command(text)
    assert (command.program, command.needs_pytest) == (program, needs_pytest)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("commands: {a: b | c}", "commands.a: '|' needs a shell"),
        ("commands: {repro.py: python repro.py}", "two checks"),
        ("{commands: {train: a}, checks: {trian: {}}}", "Did you mean"),
        ("checks: {'*': {prints: a}}", "covers test_a.py"),
        ("checks: {'x*': {prints: a}}", "names no check"),
        ("checks: {repro.py: {never_prints: ' '}}", "is empty"),
        ("checks: {repro.py: {warnings: UserWarnig}}", "Did you mean 'UserWarning'"),
        ("checks: {repro.py: {warnings: true}}", "write `error`"),
        ("workdir: ../up", "not a folder below"),
        ("discover: false", "holds no checks"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(repro, settings, words):
    repro.write("c/repro.py")
    repro.write("c/test_a.py")
    repro.write("c/case.yaml", settings)
    with pytest.raises(ConfigError) as raised:
        find_cases({repro.folder / "c": "here"})
    assert words in str(raised.value)
    assert "case.yaml" in str(raised.value)


def test_a_projects_cases_and_its_suite_may_have_commands(repro):
    repro.write("matrix.yaml", "{environments: {e: {project: .}}, cases: [smoke, tests]}")
    repro.write("pyproject.toml")
    repro.write("smoke/case.yaml", "commands: {help: app --help}")
    repro.write("tests/case.yaml", "{commands: {lint: app lint}, checks: {lint: {prints: ok}}}")
    repro.write("tests/test_a.py")
    cases = cases_of(read_matrix(repro.folder / "matrix.yaml"), required=True)
    assert {case.id: (case.programs, case.tests) for case in cases} == {
        "smoke": (("help",), ()),
        "tests": (("lint",), ("tests/test_a.py",)),
    }
    assert cases[1].entries("lint")[0].prints == ["ok"]
