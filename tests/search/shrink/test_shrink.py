"""What shrinking leaves of a script, with real runs."""


def test_classes_arguments_and_loops_go_and_the_names_and_the_comment_stay(shrink):
    shrunk = shrink('''
        """Trains."""
        import argparse
        import json, os
        from fractions import Fraction

        class Model:
            def __init__(self, size, name="model"):
                self.name = name
                self.scale = Fraction(size)

            def describe(self):
                return json.dumps(self.name)

            def __call__(self, batch):
                # The batch is text here.
                return self.scale.limit_denominator(batch)

        def main():
            parser = argparse.ArgumentParser()
            parser.add_argument("--size", type=int, default=3)
            args = parser.parse_args()
            model = Model(args.size, name=os.name)
            print(model.describe())
            for epoch in range(10):
                with open(os.devnull) as log:
                    loss = model(str(epoch))
                    print(loss, file=log)

        if __name__ == "__main__":
            main()
    ''')
    assert (shrunk.is_confirmed, shrunk.failure.type) == (True, "TypeError")
    assert shrunk.lines_after <= 6
    assert "# The batch is text here.\nloss = scale.limit_denominator(" in shrunk.script, shrunk.script


def test_the_same_error_from_another_place_is_not_the_same(shrink):
    shrunk = shrink("""
        text = "x"
        text = "1"
        early = int(text)
        text = "x"
        late = int(text)
    """)
    assert ("late = int(" in shrunk.script, "early" in shrunk.script) == (True, False)


def test_an_assertion_keeps_the_code_that_should_make_it_hold(shrink):
    shrunk = shrink("""
        import json
        other = [1, 2]
        def order(items):
            print(json.dumps(other))
            items.sort(key=str)
        values = [10, 9]
        order(values)
        other.append(values[0])
        assert values == [9, 10]
    """)
    assert shrunk.script == "values = [10, 9]\nvalues.sort(key=str)\nassert values == [9, 10]\n"


def test_an_exit_keeps_its_condition_and_the_values_that_it_compared(shrink):
    source = "import sys\nwant = 0.3\ngot = 0.1\ngot += 0.2\nspare = 1\nif got != want:\n    sys.exit(4)\n"
    shrunk = shrink(source)
    assert (shrunk.failure.status, "spare" in shrunk.script) == (4, False)
    assert "got = 0.1\ngot += 0.2\nif got != " in shrunk.script


def test_a_missing_key_keeps_the_line_that_took_it_away(shrink):
    shrunk = shrink("sizes = {'a': 1}\nprint(sizes)\ndel sizes['a']\nsizes['a']\n")
    assert shrunk.script == "sizes = {'a': 1}\ndel sizes['a']\nsizes['a']\n"


def test_a_crash_is_shrunk_past_a_candidate_that_loops_for_ever(shrink):
    shrunk = shrink("""
        import ctypes
        address = 2
        while True:
            address -= 1
            if address == 0:
                ctypes.string_at(address)
    """)
    assert (shrunk.failure.signal, shrunk.is_confirmed) == ("SIGSEGV", True)
    assert ("while" in shrunk.script, "string_at" in shrunk.script) == (False, True)


def test_a_loop_that_never_ends_keeps_the_step_that_should_end_it(shrink):
    loop = "x = 1.0\nwhile x * x != 2:\n    x = (x + 2 / x) / 2\n"
    assert shrink(f"print('start')\n{loop}print(x)\n", "timeout: 1").script == loop


def test_printed_text_keeps_its_computation(shrink):
    shrunk = shrink(
        "name = 'sum'\nprint(name)\ntotal = 0.1\ntotal += 0.2\nprint(total)\nprint('done')\n",
        "checks: {repro.py: {never_prints: '0.30000000000000004'}}",
    )
    assert shrunk.script == "total = 0.1\ntotal += 0.2\nprint(total)\n"


def test_a_failure_that_comes_and_goes_is_shrunk_with_repeat(shrink, tmp_path):
    """A file outside the case counts the runs, and every third fails."""
    counter = f"count = open({str(tmp_path / 'count')!r}, 'ab', 0)\nrun = count.write(b'.') * count.tell()\n"
    source = f"spare = 1\n{counter}int('1' if run % 3 else 'x')\n"
    assert shrink(source).exit_status == 1
    shrunk = shrink(source, repeat=3)
    assert (shrunk.exit_status, shrunk.failure.type, "spare" in shrunk.script) == (0, "ValueError", False)


def test_an_import_that_only_a_fork_can_do_without_is_kept(shrink):
    shrunk = shrink("import xml\nimport xml.dom\nspare = 1\nxml.dom.Node.nothing\n")
    assert shrunk.is_confirmed
    assert ("import xml.dom" in shrunk.script, "spare" in shrunk.script) == (True, False)


def test_at_the_time_limit_the_best_so_far_is_confirmed(shrink):
    shrunk = shrink("spare = 1\nint('x')\n", time_limit=1e-9)
    assert (shrunk.exit_status, shrunk.is_complete, shrunk.lines_after) == (0, False, 2)
