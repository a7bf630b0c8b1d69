import pytest

from repro_matrix.outcomes.observation import Failure, Observation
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


def test_a_failure_with_no_message_is_known_by_its_line():
    (symptom,) = reading_of('  File "a.py", line 3, in <module>\n    assert x == 1\nAssertionError').symptoms
    failure = Failure("exception", "", "AssertionError")
    assert symptom.shown_by(Observation("c", "r.py", failure, output="    assert x == 1\nAssertionError"))
    assert not symptom.shown_by(Observation("c", "r.py", failure, output="    assert y\nAssertionError"))
