import pytest

from support.reports import reading_of

CODE = "import six\n\nfor n in (\n    1,\n):\n    print(six.b(n))\n"
SHAPES = {
    "fenced": f"Run:\n```python\n{CODE}```\nThanks",
    "a fence that shares its lines": f"```{CODE.rstrip()}```\nThanks",
    "never closed": f"Run:\n```\n{CODE}",
    "in html": f"<details><summary>Code</summary>\n```py\n{CODE}```\n</details>",
    "indented": "Run this:\n\n"
    + "".join(f"    {line}\n" for line in CODE.splitlines())
    + "\nfor me it fails",
    "bare": f"if you run this (please do)\n{CODE}with luck it fails.\nOutput: nothing",
    "prompts": ">>> import six\n>>> \n>>> for n in (\n...     1,\n... ):\n...     print(six.b(n))\nb'1'",
    "ipython": "In [1]: import six\n   ...: \n\nIn [2]: for n in (\n"
    "   ...:     1,\n   ...: ):\n   ...:     print(six.b(n))",
    "a notebook's cell": f"```\n!pip install six\n{CODE}```",
    "after a version check": f"```\nimport six; print(six.__version__)\n```\nThen:\n```\n{CODE}```",
    "before a workaround": f"```\n{CODE}```\nThis is fine:\n```\nimport six\nsix.b('1')\n```",
    "before its output": f"```\n{CODE}```\nI expected\n```\narray([1, 2])\n```",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_script_is_found_whatever_its_shape(shape):
    assert reading_of(SHAPES[shape]).script.code.replace("\n\n", "\n") == CODE.replace("\n\n", "\n")


def test_pieces_are_joined_and_customary_imports_added():
    script = reading_of("First `x`:\n```\nx = np.ones(3)\n```\nand then\n```\nprint(x.ptp())\n```").script
    assert script.code == "import numpy as np\nx = np.ones(3)\nprint(x.ptp())\n"


def test_a_command_line_holds_a_script():
    assert reading_of("""Try `python3 -c "import yaml; yaml.load('a')"` now""").imported == ["pyyaml"]


def test_the_traceback_chooses_between_scripts():
    text = """
        ```
        import six
        six.b("a")
        ```
        ```
        import six
        six.b(1)
        ```
        Traceback (most recent call last):
          File "bug.py", line 2, in <module>
            six.b(1)
        AttributeError: 'int' object has no attribute 'encode'
    """
    assert reading_of(text).script.code == "import six\nsix.b(1)\n"


def test_a_fragment_is_no_script():
    assert reading_of("Try this:\n\ntotal = tf.add(tf.cast(left, tf.float64), right)\n\nOK?").script is None


def test_imports_become_packages():
    text = "import os, cv2, utils\nfrom google.protobuf import message\nimport sklearn.svm, distutils"
    reading = reading_of(text)
    assert (reading.imported, reading.own_modules) == (
        ["opencv-python", "protobuf", "scikit-learn"],
        ["utils"],
    )


def test_a_line_that_is_left_out_is_named():
    assert reading_of("```\nimport six\nx = six.b(“a”)\n```").script.cut_at == "x = six.b(“a”)"


def test_a_notebooks_liberties_run_as_a_script(capsys):
    script = reading_of("```\nimport asyncio as a\ndisplay(await a.sleep(0, 7))\n```").script
    exec(script.code, {})
    assert capsys.readouterr().out == "7\n"


def test_a_warning_that_was_raised_is_made_to_raise():
    text = 'python -W error -c "import six"\n  File "<string>", line 1\nDeprecationWarning: old'
    assert reading_of(text).script.code == 'import warnings; warnings.simplefilter("error")\nimport six\n'
