import math

import pytest

from repro_matrix.results.observation import Value

WRITE = "import os\ndef write(text): open(os.environ['REPRO_VALUES'], 'w').write(text)\n"


@pytest.mark.parametrize("isolation", ["check", "case"])
def test_each_check_gets_the_values_that_it_recorded(repro, observed, isolation):
    repro.write("c/case.yaml", f"isolation: {isolation}\nscripts: [script.py]")
    repro.write("c/script.py", WRITE + """write('{"loss": [1.5, -Infinity]}')""")
    repro.write("c/writer.py", WRITE)
    repro.write(
        "c/test_a.py",
        """
        from array import array
        from writer import write

        class Tensor:
            def numpy(self): return array("d", [1, 2])

        def test_properties(record_property):
            weights = [[1, 2.5, 3], [4, 5, 6]]
            record_property("weights", weights)
            weights[0][0] = 99
            record_property("steps", 2**60 + 1)
            record_property("tensors", [Tensor(), array("i", [3, 4])])
            record_property("nan", float("nan"))
            record_property("owner", "someone")
            record_property("tags", ["a"])

        def test_both(record_property):
            record_property("a", 1)
            write('{"b": []}')
            assert False

        def test_nothing(): pass
        """,
    )

    seen = observed()

    values = dict(seen["test_properties"].values)
    assert math.isnan(values.pop("nan").numbers[0])
    assert values == {
        "weights": Value((2, 3), (1, 2.5, 3, 4, 5, 6)),
        "steps": Value((), (2**60 + 1,)),
        "tensors": Value((2, 2), (1, 2, 3, 4)),
    }
    assert seen["test_both"].values == {"a": Value((), (1,)), "b": Value((0,), ())}
    assert seen["test_nothing"].values == {}
    assert seen["script.py"].values == {"loss": Value((2,), (1.5, -math.inf))}
    assert not any(o.notes or o.problem for o in seen.values())


def test_an_odd_property_is_a_note_and_an_odd_file_is_a_problem(repro, observed):
    repro.write("c/case.yaml", "isolation: file")
    repro.write("c/writer.py", WRITE)
    repro.write(
        "c/test_a.py",
        """
        import json, pytest
        from writer import write

        class Lazy:
            def tolist(self): raise RuntimeError
        loop = []
        loop.append(loop)
        ODD = {"ragged": [[1], 2], "limit": [0] * 100_001, "complex": 1j, "RuntimeError": Lazy(),
               "nested": loop, "large": 10**400}
        BAD = {"JSON": "{", "object": "[1]", "ragged": '{"a": [[1], []]}', "str": '{"a": "1"}',
               "limit": json.dumps({"a": [0] * 60_000, "b": [0] * 60_000}), "MiB": " " * 2**25}

        @pytest.mark.parametrize("word", ODD)
        def test_property(record_property, word):
            record_property("odd", ODD[word])
            record_property("fine", 1)

        @pytest.mark.parametrize("word", BAD)
        def test_file(word): write(BAD[word])

        def test_died_writing():
            write("{")
            raise KeyError
        """,
    )

    seen = observed()

    died = seen.pop("test_died_writing")
    assert (died.failure.type, died.problem, len(died.notes)) == ("KeyError", None, 1)
    assert len(seen) == 12
    for check, observation in seen.items():
        word = check[:-1].partition("[")[2]
        if check.startswith("test_property"):
            assert (observation.failure, observation.problem) == (None, None)
            assert list(observation.values) == ["fine"]
            assert word in observation.notes[0]
        else:
            assert word in observation.problem
            assert "$REPRO_VALUES" in observation.problem
