"""The edits themselves. Nothing is run."""

import ast
import textwrap

import pytest

from repro_matrix.search.shrink import inlining, values
from repro_matrix.search.shrink.dependencies import Reach, needed_by
from repro_matrix.search.shrink.expressions import fewer_imports, simplifications
from repro_matrix.search.shrink.layout import tidied
from repro_matrix.search.shrink.removal import without
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.shrinker import last_that_holds
from repro_matrix.search.shrink.unwrapping import unwrappings


def read(source):
    return Script.read(textwrap.dedent(source).lstrip("\n"))


def starting(script, *starts):
    return [each for each in script.statements if script.text_of(each).characters.startswith(starts)]


def results(script, changes):
    return [script.with_edits(change).source for change in changes]


@pytest.mark.parametrize(
    ("source", "removed", "left"),
    [
        ("# why\na = 1  # how\nb = 'é'; c = 2\n", ("a", "b"), "c = 2\n"),
        ("if x:\n    a\nelse:\n    b\n    c\nd\n", ("a", "b", "c"), "if x:\n    pass\nd\n"),
        ("if x:\n\ta\n\tb\nelif y:\n\tc\n", ("b", "elif"), "if x:\n\ta\n"),
        ("@f\n@g(\n  1)\ndef h(): pass\nz\n", ("@f",), "z\n"),
        ('a = """\n# no comment"""\nb\n', ("b",), 'a = """\n# no comment"""\n'),
    ],
)
def test_a_statement_goes_with_its_comments_and_nothing_else(source, removed, left):
    script = read(source)
    assert without(script, starting(script, *removed)).source == left


@pytest.mark.parametrize(
    ("source", "unwrapped"),
    [
        (
            "for i, x in enumerate(xs):\n  # why\n  f(x,\n    i)\n",
            "i = 0\nx = next(iter(xs))\n# why\nf(x,\n  i)\n",
        ),
        ("for step in range(2, 9): f(step)\n", "step = 2\nf(step)\n"),
        ("with open(p) as file:\n    file.read()\n", "file = open(p)\nfile.read()\n"),
        ("if a:\n    b\nelif c:\n    d\n", "if c:\n    d\n"),
        ("try:\n    a\nfinally:\n    b\n", "a\n"),
    ],
)
def test_a_body_takes_the_place_of_its_statement(source, unwrapped):
    script = read(source)
    assert unwrapped in results(script, ([edit] for edit in unwrappings(script, script.tree.body[0])))


@pytest.mark.parametrize(
    ("source", "simpler"),
    [
        ("y = f(\n    'é',\n    (a + b),  # c\n    k=1,\n)\n", "y = f('é', a + b)\n"),
        ("y = f(a + b).sum()\n", "y = (a + b).sum()\n"),
        ("d = {'a': x, **rest}\n", "d = {**rest}\n"),
        ("t = (a, b)\n", "t = (a,)\n"),
        ("from m import (\n    a,\n    b as c,\n)\n", "from m import b as c\n"),
    ],
)
def test_arguments_items_and_imports_are_dropped(source, simpler):
    script = read(source)
    edits = [*simplifications(script, script.tree.body[0]), *fewer_imports(script, script.tree.body[0])]
    assert simpler in results(script, ([edit] for edit in edits))


@pytest.mark.parametrize(
    ("changes", "source", "inlined"),
    [
        (
            inlining.inlined_calls,
            "def f(a, b=2):\n    return a + b\ny = 3 * f(x)\n",
            "a = x\nb = 2\ny = 3 * (a + b)\n",
        ),
        (
            inlining.inlined_calls,
            "class N:\n  def __init__(self):\n    self.w = 1\nn = N()\nn.w.x\n",
            "w = 1\nw.x\n",
        ),
        (inlining.fewer_parameters, "def f(a, b=1):\n    b\nf(x, b=y)\n", "def f(b=1):\n    b\nf(b=y)\n"),
        (inlining.inlined_items, "c = {'a': 1, 'b': g()}\nf(c['a'], c['a'])\n", "f(1, 1)\n"),
    ],
)
def test_functions_classes_and_tables_are_inlined(changes, source, inlined):
    script = read(source)
    assert inlined in results(script, changes(script))


def test_a_statement_is_found_again_after_it_has_moved():
    script = read("def f(a):\n    return 1 / a\nprint('x')\ny = f(0)\n")
    origins = script.origins(starting(script, "return")[0])
    moved = script.with_edits(next(inlining.inlined_calls(script)))
    assert [ast.unparse(each) for each in moved.made_from(origins)] == ["y = 1 / a"]


@pytest.mark.parametrize(
    "foreign",
    ["x.cuda(async=True)", "y = t'{x}' ?? 1", "def first[T ?](x):\n    return x", "lazy ? import x"],
)
def test_syntax_of_another_python_is_kept_as_typed_or_removed(foreign):
    script = read(f"x = 1\n{foreign}\nz = 2\n")
    assert without(script, starting(script, "z")).source == f"x = 1\n{foreign}\n"
    assert without(script, script.tree.body[1:2]).source == "x = 1\nz = 2\n"


def test_a_claim_depends_on_whatever_should_have_changed_its_values():
    script = read("""
        import torch
        torch.set_default_dtype(torch.float64)
        model = make()
        model = make(2)
        before = model.weight.clone()
        optimiser = SGD(model.parameters())
        def train(net):
            net.half()
            print(net)
        train(model)
        loss = model(torch.ones(1))
        loss.backward()
        optimiser.step()
        history.append(model)
        torch.save(loss, "loss.pt")
        assert (before != model.weight).any()
        model.reset()
    """)
    needed = needed_by(script, starting(script, "assert"), Reach.CHANGES)
    assert [ast.unparse(each) for each in script.statements if each not in needed] == [
        "model = make()",
        "print(net)",
        "history.append(model)",
        "torch.save(loss, 'loss.pt')",
        "model.reset()",
    ]


def test_watching_changes_no_line_and_no_result():
    script = read("r = [len(x)\n  for x in('ab',)[:1]]\nif r[0]:\n    r[0].real.real; r = r + r[:]\n")
    source = values.watching(script, dict(enumerate(values.replaceable(script))))
    exec(source, found := {})
    assert (found["r"], source.count("\n")) == ([2, 2], script.source.count("\n"))


def test_a_comment_stays_only_with_the_code_that_it_describes():
    script = read("""
        #!/usr/bin/env python
        import a
        # ---- data ----

        # Load it, and scale it.
        x = a.load()
        x /= 2


        # An odd size.
        y = x[:3]  # not 4
    """)
    left = tidied(without(script, starting(script, "x /=")), script, ())
    assert left.source == "import a\n\nx = a.load()\n# An odd size.\ny = x[:3]  # not 4\n"


@pytest.mark.parametrize("good", range(9))
def test_going_back_finds_the_last_script_that_holds(good):
    assert last_that_holds(range(10), lambda number: number <= good) == good
