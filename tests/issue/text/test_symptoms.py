import pytest

from repro_matrix.results.observation import Failure, Observation
from support.reports import reading_of

SITE = "/opt/v/lib/python3.9/site-packages"
TRACEBACKS = {
    "python": f"""
        Traceback (most recent call last):
          File "{SITE}/six.py", line 12, in b
            return s.encode()
                   ^^^^^^^^
        pkg.errors.Oops: it went wrong
        I use six 1.16.0
    """,
    "without indents": f"""
        Traceback (most recent call last):
        File "{SITE}/six.py", line 12, in b
        return s.encode()
        pkg.errors.Oops: it went wrong
    """,
    "chained": f"""
        Traceback (most recent call last):
          File "x.py", line 1, in <module>
        KeyError: 'a'

        During handling of the above exception, another exception occurred:

        Traceback (most recent call last):
          File "{SITE}/six.py", line 12, in b
            return s.encode()
        Oops: it went wrong
    """,
    "ipython": f"""
        Oops                  Traceback (most recent call last)
        Cell In[3], line 1
        ----> 1 six.b(1)

        File {SITE}/six.py:12, in b(s)
             11 def b(s):
        ---> 12     return s.encode()
           (...)

        Oops: it went wrong
    """,
    "old ipython": f"""
        <ipython-input-1-77eed> in <module>()
        ----> 1 six.b(1)

        {SITE}/six.py in b(s)
        ---> 12     return s.encode()
             13

        Oops: it went wrong
    """,
    "pytest": f"""
        {SITE}/six.py:12: in b
            return s.encode()
        E   pkg.Oops: it went wrong
    """,
    "a ci log": f"""
        2024-01-02T03:04:05.1234567Z Traceback (most recent call last):
        2024-01-02T03:04:05.1234567Z   File "{SITE}/six.py", line 12, in b
        2024-01-02T03:04:05.1234567Z     return s.encode()
        2024-01-02T03:04:05.1234567Z Oops: it went wrong
    """,
}


@pytest.mark.parametrize("style", TRACEBACKS)
def test_tracebacks(style):
    reading = reading_of(TRACEBACKS[style])
    assert [str(symptom.failure) for symptom in reading.symptoms] == ["Oops: it went wrong"]
    assert [(f.installed, f.line, f.source) for f in reading.frames["six"]] == [
        ("six.py", 12, "return s.encode()")
    ]
    assert reading.script is None


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Process finished with exit code 139", "SIGSEGV"),
        ("terminate called after throwing\n  what():  no device\nAborted", "SIGABRT: no device"),
        ("The second call never returns", "timeout"),
        ("I get `TypeError: bad operand` each time", "TypeError: bad operand"),
        ("# Segfault, or it hangs\nValueError: too big", "ValueError: too big"),
        ("import six\nassert six.PY2", "AssertionError"),
        ("It gives an ImportError", None),
        ("It doesn't segfault or hang; the value is wrong", None),
        ("It doesn't return, it hangs", "timeout"),
        ("It should raise `IndexError: too far`, but returns None", None),
        ("It should work but I get `IndexError: too far`", "IndexError: too far"),
        ("### Expected behaviour\nIndexError: too far\n### Seen\nNone", None),
        ("### Expected behaviour\nA number. Instead:\nIndexError: too far", "IndexError: too far"),
        ("```\nE   assert 3 == 4\nFAILED t.py::test_a\n```", "AssertionError: assert 3 == 4"),
        ("web_1  | KeyError: 'a'", "KeyError: 'a'"),
        ("<!-- Such as:\nKeyError: 'a'\n-->", None),
        (
            '+ Exception Group Traceback (most recent call last):\n|   File "a", line 1\n| a.Group: two\n'
            "+-+--- 1 ---\n  | KeyError: 'x'",
            "Group: two",
        ),
        ("import six\nprint(six.PY2)\nThe number is wrong", None),
    ],
)
def test_other_evidence(text, wanted):
    assert [str(symptom.failure) for symptom in reading_of(text).symptoms] == [wanted] * bool(wanted)


@pytest.mark.parametrize(
    ("reported", "observed", "same"),
    [
        ("module 'a' has no attribute 'b'. Did you mean: 'c'?", "module 'a' has no attribute 'b'", True),
        (r"cannot read C:\Users\me\x.bin at 0x1f", "cannot read /tmp/a/y.bin at 0x7e", True),
        (r"no name 'a' in 'b' (C:\Program Files\b.py)", "no name 'a' in 'b' (/opt/lib/b.py)", True),
        ("layer dense_4 was never built...", "layer dense was never built, so call it first", True),
        ("module 'a' has no attribute 'b'", "module 'a' has no attribute 'c'", False),
        ("expected scalar type Float but found Double", "expected scalar type Long but found Int", False),
        ("invalid value met while dividing", "invalid value", False),
        ("the array is contiguous", "the array is not contiguous", False),
        ("3", "4", False),
    ],
)
def test_a_message_must_be_the_reported_one(reported, observed, same):
    (symptom,) = reading_of(f"ValueError: {reported}").symptoms
    assert symptom.shown_by(Observation("c", "r.py", Failure("exception", observed, "ValueError"))) is same
    assert not symptom.shown_by(Observation("c", "r.py", Failure("exception", reported, "TypeError")))


def test_an_ipython_traceback_that_is_cut_short_still_names_its_class():
    (symptom,) = reading_of(TRACEBACKS["ipython"].rpartition("Oops")[0]).symptoms
    assert (str(symptom.failure), len(symptom.frames)) == ("Oops", 2)


def test_a_frame_may_have_its_source_on_the_same_line():
    (frame,) = reading_of('  File "a.py", line 3, in go return f(x)\nKeyError: 1').traceback
    assert (frame.function, frame.source) == ("go", "return f(x)")


def test_a_failure_with_no_message_is_known_by_its_line():
    (symptom,) = reading_of('  File "a.py", line 3, in <module>\n    assert x == 1\nAssertionError').symptoms
    failure = Failure("exception", "", "AssertionError")
    assert symptom.shown_by(Observation("c", "r.py", failure, output="    assert x == 1\nAssertionError"))
    assert not symptom.shown_by(Observation("c", "r.py", failure, output="    assert y\nAssertionError"))


def shows(text, kind, message, line):
    reading = reading_of(text)
    output = f'  File "/case/report/repro.py", line {line}, in <module>'
    seen = Observation("c", "repro.py", Failure("exception", message, kind), output=output)
    return any(symptom.shown_by(seen, reading.script) for symptom in reading.symptoms)


def test_the_reporters_script_must_fail_in_the_reported_statement():
    text = 'import six\nsix.b(1)\nsix.u(\n    2)\n\n  File "a.py", line 3\n    six.u(\nTypeError: no good'
    assert [shows(text, "TypeError", "no good", line) for line in (2, 3, 4)] == [False, True, True]


def test_a_guard_is_not_the_assertion_that_is_meant():
    text = "import six\nassert six.PY3\nassert six.PY2"
    assert [shows(text, "AssertionError", "", line) for line in (2, 3)] == [False, True]
    assert shows(text.replace("PY3", "PY3  # fails"), "AssertionError", "", 2)


def test_counts_must_agree_unless_the_script_is_random():
    text = "import six\nsix.b(1)\n\nValueError: expected 3, got 1"
    assert shows(text, "ValueError", "expected 3, got 1", 2)
    assert not shows(text, "ValueError", "expected 3, got 2", 2)
    assert shows(text.replace("import six", "import six, random"), "ValueError", "expected 3, got 2", 2)


def test_another_missing_file_is_another_failure():
    text = "import six\n\nFileNotFoundError: No such file: '/a/b/table.json'"
    assert shows(text, "FileNotFoundError", "No such file: '/c/d/table.json'", 1)
    assert not shows(text, "FileNotFoundError", "No such file: '/a/b/mine.json'", 1)
