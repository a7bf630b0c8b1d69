import pytest

from repro_matrix.issue.text.matcher import Healthy
from repro_matrix.results.observation import Failure, Observation, Warned
from support.reports import reading_of, verdict_of

YES, NO, UNCLEAR = "reproduced", "not-reproduced", "incomplete"


def fenced(code, info=""):
    return f"```{info}\n{code}\n```\n"


SCRIPT = fenced("import lib\nprint(lib.f(2))", "python")
GOT_4_FOR_5 = [
    SCRIPT + "Expected 5, got 4.",
    SCRIPT + "I expected `5` but got `4`",
    SCRIPT + "It returns 4 instead of 5.",
    SCRIPT + "This prints **4**, but it should print **5**.",
    SCRIPT + "The result is 4, not 5.",
    SCRIPT + "The sum is 4 rather than 5",
    SCRIPT + "It should be 5. However, I get 4.",
    SCRIPT + "I should be getting 5 here but instead I'm seeing 4.",
    SCRIPT + "It used to return 5, but now it returns 4.",
    SCRIPT + "The sum is 4 but I expected 5.",
    SCRIPT + "This outputs 4 while R gives 5.",
    SCRIPT + "It gives 4. MATLAB gives 5, which is what I expect.",
    SCRIPT + "### Relevant log output\n" + fenced("4") + "### Expected behavior\n" + fenced("5"),
    "import lib\nx = lib.f(2)\nprint(x)\n\nExpected 5, got 4.",
    fenced("import lib\n# This prints 4, but should print 5\nprint(lib.f(2))"),
    fenced('import lib\nprint(lib.f(2))\n"""\n4\n"""') + "It should be 5.",
    fenced("import lib\nprint(lib.f(2))\n>>> 4") + "It should be 5.",
    "In 1.0:\n"
    + fenced("import lib\nlib.f(2)  # 5")
    + "In 2.0, wrongly:\n"
    + fenced("import lib\nlib.f(2)  # 4"),
    fenced("import lib\nlib.f(2)\nOut[3]: 4") + "The docs say:\n" + fenced("5"),
    SCRIPT + "The current output is `4`, which loses one.\n#### Expected Output\n`5`\n### Output of `f()`",
    fenced("import lib\n## Returns 4 rows, should return 5 rows\nlib.rows(2)\n\nlib.f(1)"),
    fenced("import lib\n# Gives 4 instead of 5\nlib.f(2)\nlib.f(1)"),
    SCRIPT + "Expected: 5\nActual: 4",
    SCRIPT + "**Expected output:** `5`\n\n**Actual output:** `4`",
    SCRIPT + "### Expected Results\n\n5\n\n### Actual Results\n\n4\n",
    SCRIPT + "## Expected behavior\nIt prints 5.\n## Current behavior\nIt prints 4.",
    SCRIPT + "Output:\n" + fenced("4") + "Expected output:\n" + fenced("5"),
    SCRIPT + fenced("4") + "It should have been\n" + fenced("5"),
    SCRIPT + "I expected\n\n    5\n\nbut I get:\n\n    4\n",
    SCRIPT + "Version 1.2 works:\n" + fenced("5") + "Version 1.3 gives:\n" + fenced("4"),
    SCRIPT + fenced("$ python bug.py\n4") + "That should be 5.",
    fenced("import lib\nprint(lib.f(2))  # 4, expected 5"),
    fenced("import lib\nprint(lib.f(2))  # 4 (should be 5)"),
    fenced("import lib\nprint(lib.f(2))  # prints 4 instead of 5"),
    fenced("import lib\nprint(lib.f(2))  # expected 5, got 4"),
    fenced("import lib\nprint(lib.f(2))  # should be 5 but is 4"),
    fenced("import lib\nprint(lib.f(2))\n# Output: 4\n# Expected: 5"),
    fenced("import lib\nlib.f(2)  # => 4") + "It should be 5.",
    fenced("import lib\nprint(lib.f(2))  # 5") + "But I get 4, where I expect 5.",
    fenced("import lib\nlib.f(2)\n>> 4") + "It ought to be `5`.",
    fenced("import lib\nresult = lib.f(2)") + "Expected 5, got 4.",
    fenced(">>> import lib\n>>> lib.f(2)\n4") + "I expected 5.",
    fenced(">>> import lib\n>>> lib.f(2)\n4  # should be 5"),
    fenced(">>> import lib\n>>> lib.f(2)  # should be 5\n4"),
    fenced(">>> import lib\n>>> lib.f(2)\n4") + "Expected:\n" + fenced(">>> lib.f(2)\n5"),
    "With 1.2 it works:\n"
    + fenced(">>> import lib\n>>> lib.f(2)\n5")
    + "With 1.3:\n"
    + fenced(">>> import lib\n>>> lib.f(2)\n4"),
    ">>> import lib\n>>> lib.f(2)\n4\nI would have expected 5 here.",
    "In [1]: import lib\n\nIn [2]: lib.f(2)\nOut[2]: 4\n\nThe correct answer is 5.",
]


def run(reading, value, capsys):
    """The script's real output, with a library whose `f` gives this value."""

    class Library:
        f = staticmethod(lambda _: value)
        rows = staticmethod(lambda _: [0] * (value if value in (4, 5) else 9))

    exec(reading.script.code.replace("import lib\n", ""), {"lib": Library})
    return capsys.readouterr().out


@pytest.mark.parametrize("text", GOT_4_FOR_5)
def test_a_wrong_value_is_told_from_the_right_one_and_from_any_other(text, capsys):
    reading = reading_of(text)
    verdicts = [verdict_of(reading, run(reading, value, capsys)) for value in (4, 5, 14, 4.5, -4)]
    assert verdicts == [YES, NO, UNCLEAR, UNCLEAR, UNCLEAR]


TABLE = "   a    b\n0  1  NaN\n1  2  3.5"
TWO = "import lib\nprint(lib.f(1))\nprint(lib.f(2))"
SESSION = fenced(">>> import lib\n>>> lib.f(1)\nTrue\n>>> lib.f(2)\nFalse")
RANDOM = fenced("import lib\nprint(lib.f(lib.rand()))")
CASES = [
    (
        SCRIPT + "This prints `0`, which is wrong.",
        {"0": YES, "10": NO, "log(x) + 2": NO, "[0 1]": UNCLEAR, "": UNCLEAR},
    ),
    (SCRIPT + "It wrongly returns `None`.", {"None": YES, "True": UNCLEAR}),
    (SCRIPT + "It gives NaN, which is wrong.", {"nan": YES, "tensor(nan, grad_fn=<Sum>)": YES, "0.5": NO}),
    (SCRIPT + "It should be 5.", {"5": NO, "4": UNCLEAR}),
    (SCRIPT + "It returns 1.0 instead of 1.", {"1.0": YES, "1": NO}),
    (SCRIPT + "It returns `1`, which is the wrong type.", {"1": YES, "1.0": UNCLEAR}),
    (SCRIPT + "It returns `float64` instead of `float32`.", {"float64": YES, "torch.float32": NO}),
    (SCRIPT + "I get 0.30000000000000004 rather than 0.3", {"0.30000000000000004": YES, "0.3": NO}),
    (SCRIPT + "I get 0.679 but expected 0.", {"0.67988851": UNCLEAR, "0.67918851": YES, "0.0": NO}),
    (
        SCRIPT + "It gives [1, 2] but it should give [[1, 2]].",
        {"[1 2]": YES, "array([1,\n  2], dtype=int8)": YES, "[[1 2]]": NO, "[1 2 3]": UNCLEAR},
    ),
    (SCRIPT + "Expected 5, got 4.", {"4\n5": UNCLEAR, "expected 5\n4": YES, "mean 4 of 9": UNCLEAR}),
    (
        fenced("import lib\nprint(f'sum: {lib.f()} kg')") + "Expected 5, got 4.",
        {"sum: 4 kg": YES, "sum: 5 kg": NO},
    ),
    (fenced(TWO + "  # 4  <- wrong"), {"4\n4": YES, "4\n5": NO, "4": UNCLEAR}),
    (fenced(TWO + "  # 4, expected 5"), {"5\n4": YES, "4\n5": NO}),
    (SESSION + "The second is wrong.", {"True\nFalse": YES, "True\nTrue": NO, "False\nFalse": UNCLEAR}),
    (SESSION + "The first is wrong.", {"False\nFalse": NO, "True\nTrue": UNCLEAR}),
    (SCRIPT + fenced("a.py:1: UserWarning: odd\n[7 8]") + "It warns, and the value is wrong.", {"[7 9]": NO}),
    (
        SCRIPT + fenced(TABLE) + "The first row has lost its value.",
        {
            TABLE: YES,
            TABLE.replace("3.5", "4.5"): NO,
            TABLE.replace("NaN", "1.0"): NO,
            TABLE + "\n2  5  1.0": UNCLEAR,
        },
    ),
    (
        fenced("import lib\nprint(lib.f())\n\n# ┌───┬───┐\n# │ a ┆ 3 │\n# │ a ┆ 8 │ # again?\n# └───┴───┘"),
        {"┌─┬─┐\n│ a ┆ 3 │\n│ a ┆ 8 │\n└─┴─┘": YES, "│ a ┆ 11 │": NO, "│ a ┆ 8 │\n│ a ┆ 3 │": UNCLEAR},
    ),
    (
        fenced("import lib\nprint(lib.__version__)\nprint(lib.f())")
        + "Wrong output:\n"
        + fenced("1.2.3\n[7 8]"),
        {"1.2.4\n[7 8]": YES, "1.2.3\n[7 9]": NO},
    ),
    (SCRIPT + "Wrong output:\n" + fenced("<A at 0x7f0011223344> 7 8"), {"<A at 0x7f99aabbccdd> 7 8": YES}),
    (SCRIPT + "Wrong output:\n" + fenced("a 1\nb 2\n...\nz 26"), {"a 1\nb 2\nc 3\nd 4\nz 26": YES}),
    (RANDOM + "Wrong output:\n" + fenced("[0.123 0.456]"), {"[0.987 0.654]": UNCLEAR}),
    (
        SCRIPT + "On 1.2 I get:\n" + fenced("7") + "On 1.3 I get:\n" + fenced("8") + "They differ.",
        {"8": YES, "7": UNCLEAR},
    ),
    (SCRIPT + "It wrongly gives NaN.", {"[0.5 nan]": YES}),
    (fenced("import lib\nprint(lib.f())  # should be 5") + "It prints 4.", {"4": YES, "5": NO}),
    (
        fenced("import lib\nprint(lib.f())\n# lib 1.9: [1 3]\n# lib 2.0: [1 2]") + "Wrong.",
        {"[1 2]": YES, "[1 3]": NO},
    ),
    (SCRIPT + "Wrong results:\n" + fenced("on the cpu 4\non the gpu 7"), {"4": UNCLEAR}),
    (SCRIPT + "It prints\n\n    std = 0.4\n\nwhich is wrong.", {"std = 0.4": YES, "std = 0.5": NO}),
    (
        SCRIPT + fenced("7") + fenced("print(lib.g())") + fenced("8") + "That is wrong.",
        {"7\n8": YES, "7\n9": NO},
    ),
    (SCRIPT + "The error is wrong:\n" + fenced("1.19e-07"), {"2.38e-07": UNCLEAR, "0.0": NO}),
    (SCRIPT + "Sometimes it prints `7`, which is wrong.", {"7": YES, "8": UNCLEAR}),
    (
        'I get "nan" where Matlab returns 1.0 (the correct answer), in every version that I tried:\n'
        + fenced(">>> import lib\n>>> lib.f(0)\nnan\n>>> lib.f(1)\n0.97"),
        {"nan\n0.97": YES, "1.0\n0.97": NO},
    ),
    (
        "Wrong since 1.3.\n"
        + fenced(
            "".join(
                f"$ pip install lib=={v}\n$ python -c 'import lib; print(lib.f())'\n{out}\n"
                for v, out in (("1.2", 7), ("1.3", 8))
            )
        ),
        {"8": YES, "7": UNCLEAR},
    ),
    (fenced("$ my-tool --sum 2 2\n5") + "It should print 4.", {"5": YES, "4": NO}),
]


@pytest.mark.parametrize(("text", "verdicts"), CASES)
def test_only_sound_evidence_decides(text, verdicts):
    reading = reading_of(text)
    assert {printed: verdict_of(reading, printed) for printed in verdicts} == verdicts


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        (SCRIPT + "Output:\n" + fenced(TABLE), TABLE),
        (fenced(">>> import lib\n>>> lib.f(2)\n4") + "Is there another way to do this?", "4"),
        (SCRIPT + fenced("4") + "It should be much faster.", "4"),
        (SCRIPT + fenced("4") + "Which function should I use?", "4"),
        (SCRIPT + fenced("4") + "- [x] I checked that this is not a duplicate", "4"),
        (fenced("import lib\nprint(lib.data)\nlib.save()") + fenced(TABLE) + "The file is wrong.", TABLE),
        (fenced("import lib\nx = lib.f()\nprint x") + "It is wrong.", "4"),
        ("Wrong.\n" + SCRIPT + "R gives:\n" + fenced("[1 2]") + "And lib:\n" + fenced("[1 3]"), "[1 2]"),
        (SCRIPT + "The number is wrong.", "4"),
        (SCRIPT + "It returns 3 rows, which is wrong.", "3"),
        (SCRIPT + "I pass 3 instead of 4.", "3"),
        (SCRIPT + "Expected:\n" + fenced("4") + "Actual:\n" + fenced("4"), "4"),
        (fenced("import lib\nlib.f()\nprint('done')") + fenced("done") + "The file is wrong.", "done"),
        (fenced(f">>> import lib\n>>> lib.data\n{TABLE}\n>>> lib.save('x')") + "The file is wrong.", TABLE),
        (fenced("import lib\nprint(lib.same())  # True") + "This should hold, and does not.", "True"),
        (fenced("import lib\nprint(lib.f())  # 2 of these are used later") + "It is wrong.", "2"),
        (SCRIPT + fenced("a  1") + "The spacing is wrong.", "a 1"),
    ],
)
def test_output_that_any_version_may_print_decides_nothing(text, printed):
    assert verdict_of(reading_of(text), printed) == UNCLEAR


def test_a_session_shows_what_the_prompt_showed(capsys):
    text = ">>> import math\n>>> x = [1]\n>>> x.append('é'); x\n[1, 'é']\n"
    text += ">>> x.pop()\n>>> 1, 'é'  # pair\n(1, 'é')"
    exec(reading_of(text).script.code, {})
    assert capsys.readouterr().out == "[1, 'é']\n(1, 'é')\n"


def test_a_statement_may_have_a_prompt_on_each_line(capsys):
    exec(reading_of(">>> import math\n>>> for n in (1,\n>>>     2):\n>>>     print(n)").script.code, {})
    assert capsys.readouterr().out == "1\n2\n"


def test_a_value_whose_showing_fails_is_shown():
    crash = reading_of(">>> import lib\n>>> lib.f()\nSegmentation fault")
    in_repr = reading_of(fenced("import lib\nlib.x") + '  File "a.py", line 1, in __repr__\nKeyError: 1')
    assert crash.script.code.endswith("displayhook(lib.f())\n")
    assert in_repr.script.code.endswith("displayhook(lib.x)\n")


def test_a_traceback_outweighs_a_value_and_a_value_outweighs_a_mere_name():
    assert reading_of(SCRIPT + "Expected 5, got 4.\n\nKeyError: 'a'").symptoms[0].failure.kind == "exception"
    assert (
        reading_of(SCRIPT + "Expected 5, got 4. Once it was a KeyError.").symptoms[0].failure.kind == "output"
    )


def test_an_assertion_still_speaks_for_a_script_that_prints_nothing():
    reading = reading_of(fenced("import lib\nassert lib.f(2) == 5") + "It returns 4 instead of 5.")
    assert [symptom.failure.type for symptom in reading.symptoms] == ["AssertionError"]
    assert verdict_of(reading) == NO


def test_a_search_takes_only_the_right_value_for_good():
    healthy = Healthy(reading_of(SCRIPT + "Expected 5, got 4.").failure_matcher)
    assert [healthy.matches(Observation("c", "r", printed=text)) for text in "456"] == [False, True, False]


def test_a_run_that_fails_otherwise_does_not_show_the_value():
    matcher = reading_of(SCRIPT + "Expected 5, got 4.").failure_matcher
    assert not matcher.matches(Observation("c", "r", Failure("exception", "", "KeyError"), printed="4"))


WARNING = "/v/site-packages/lib/a.py:4: UserWarning: names are not valid\n  x = check(names)"


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT + "Why this warning?\n" + fenced(WARNING),
        SCRIPT + f"It is noisy.\n### Expected\n[1 2]\n### Actual\n{WARNING}\n[1 2]",
        SCRIPT + f"### Expected\nNo warning.\n### Actual\n{WARNING}",
        SCRIPT + "I get `UserWarning: names are not valid` each time.",
        "A needless warning:\n" + fenced("import lib\nprint(lib.f(2))\n# UserWarning: names are not valid"),
        "It warns:\n" + fenced(f">>> import lib\n>>> print(lib.f(2))\n{WARNING}\n7"),
    ],
)
def test_a_warning_must_be_the_reported_one(text):
    reading = reading_of(text)
    assert "check(" not in reading.script.code
    runs = [
        [Warned("UserWarning", "names are not valid")],
        [],
        [Warned("FutureWarning", "old")],
        [Warned("UserWarning", "other")],
    ]
    assert [verdict_of(reading, "[1 2]", warnings) for warnings in runs] == [YES, NO, NO, UNCLEAR]


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT + "The model does not learn.\n" + fenced(WARNING),
        SCRIPT + "It should give this warning:\n" + fenced(WARNING),
        SCRIPT + "No UserWarning is given.",
    ],
)
def test_a_warning_that_is_not_the_complaint_is_no_symptom(text):
    assert verdict_of(reading_of(text), "", [Warned("UserWarning", "names are not valid")]) == UNCLEAR


def test_a_warning_that_python_hides_is_shown():
    script = reading_of(SCRIPT + "It warns:\n" + fenced(WARNING.replace("User", "Deprecation"))).script
    assert script.code.startswith('import warnings; warnings.simplefilter("default")\n')


@pytest.mark.parametrize(
    "comments",
    [
        '\n# Traceback (most recent call last):\n#   File "a.py", line 2, in <module>\n'
        "#     lib.f()\n# KeyError: 1",
        "\n# ---------\n# KeyError     Traceback (most recent call last)\n"
        "# Cell In[1], line 2\n# ----> 2 lib.f()\n#\n# KeyError: 1",
        "\n# KeyError: 1",
        "  # KeyError: 1",
        "  # raises KeyError: 1",
    ],
)
def test_a_failure_may_be_pasted_as_comments(comments):
    reading = reading_of(fenced(f"import lib\nlib.f(){comments}\nlib.g()"))
    assert [str(symptom.failure) for symptom in reading.symptoms] == ["KeyError: 1"]
    assert [line[:7] for line in reading.script.code.split() if line.startswith("lib.")][-1] == "lib.g()"


@pytest.mark.parametrize(
    ("code", "added"),
    [
        ("pl.DataFrame()", ["import polars as pl"]),
        ("cos(Symbol('x'))", ["from sympy import *"]),
        ("pl.Trainer()", ["import pytorch_lightning as pl"]),
        ("scipy.stats.norm.cdf(xr.DataArray(0))", ["import scipy.stats", "import xarray as xr"]),
        ("pd.Series(datetime(2020, 1, 1))", ["from datetime import datetime", "import pandas as pd"]),
    ],
)
def test_customary_imports_are_added(code, added):
    assert sorted(reading_of(fenced(code)).script.added) == added


@pytest.mark.parametrize(
    "text",
    [
        fenced("import numpy\nnumpy.f()") + fenced("Numpy=2.0\nPython= 3.9"),
        "import numpy\nnumpy.f()\n\nNumpy=2.0\nPython= 3.9",
        fenced(">>> import numpy\n>>> numpy.__version__\n'2.0.0'\n>>> numpy.f()\nKeyError: 1"),
    ],
)
def test_versions_stay_out_of_the_script(text):
    assert reading_of(text).script.code.split() == ["import", "numpy", "numpy.f()"]
