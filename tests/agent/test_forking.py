"""A check that is forked from its file's import sees what a cold one sees."""

import pytest

from support.cli import HOST, LOCAL, log_of, x86_only
from support.cuda import TINY_FRAMEWORK

BOTH_WAYS = pytest.mark.parametrize("warm", [True, False], ids=["warm", "cold"])
THRICE = "import pytest\nthrice = pytest.mark.parametrize('n', range(3))\n"


def failures(seen):
    return {check: str(o.failure or o.problem) for check, o in seen.items() if o.failure or o.problem}


def said(seen, word):
    """What each check printed after the word."""
    return [o.output.partition(word + " ")[2].splitlines()[0] for o in seen.values()]


@BOTH_WAYS
def test_a_file_is_imported_once_and_nothing_leaks_between_its_checks(repro, observed, warm):
    repro.write("c/data.txt", "as shipped")
    repro.write(
        "c/test_a.py",
        """
        import atexit, os, pathlib, sys, tempfile, pytest
        print("imported by", os.getpid())
        atexit.register(print, "exit handler")
        state, stream, removed_at_exit = [], open(os.__file__, "rb", 0), tempfile.TemporaryDirectory()
        stream.read(1)
        made = pathlib.Path(removed_at_exit.name, "made")
        made.write_text("at import")
        with open(os.environ["REPRO_VALUES"], "w") as file: file.write('{"a": 1}')
        FOLDERS = [".", "../..", os.environ["HOME"], os.environ["TMPDIR"]]

        @pytest.mark.parametrize("n", range(4))
        def test_meddle(n):
            print("run by", os.getpid())
            assert (state, stream.tell(), made.read_text()) == ([], 1, "at import")
            assert "LEAK" not in os.environ and os.get_blocking(1) and os.getsid(0) == os.getpid()
            assert "ctypes" not in sys.modules
            state.append(stream.read(1))
            made.write_text("by a test")
            os.environ["LEAK"] = "yes"
            os.set_blocking(1, False)
            for folder in FOLDERS:
                os.mkdir(folder + "/left")
            os.chdir("/")
        """,
    )

    seen = observed(warm=warm)

    assert failures(seen) == {}
    assert [o.forked for o in seen.values()] == [warm] * 4
    assert len(set(said(seen, "imported by"))) == (1 if warm else 4)
    assert len(set(said(seen, "run by"))) == 4
    assert [(o.output.count("exit handler"), list(o.values)) for o in seen.values()] == [(1, ["a"])] * 4


def test_a_check_cannot_alter_the_cases_files(repro, observed):
    data = repro.write("c/data.txt", "as shipped")
    repro.write(
        "c/test_a.py",
        """
        import os, pathlib, pytest
        data = pathlib.Path("data.txt")

        def overwrite():
            before = data.stat()
            data.write_text("AS SHIPPED")
            os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))

        @pytest.mark.parametrize("harm", [overwrite, data.unlink, lambda: data.chmod(0o600), list])
        def test_harm(harm):
            assert data.read_text() == "as shipped" and data.stat().st_mode & 0o004
            harm()
        """,
    )
    seen = observed()
    assert (len(seen), failures(seen), data.read_text()) == (4, {}, "as shipped")


@pytest.mark.parametrize(("seeding", "different"), [("random.seed(1)", 1), ("random.random()", 3)])
def test_random_numbers_repeat_only_if_the_import_seeded_them(repro, observed, seeding, different):
    test = "@thrice\ndef test_a(n): print('drew', random.random())"
    repro.write("c/test_a.py", f"{THRICE}import random\n{seeding}\n{test}")
    seen = observed()
    assert all(o.forked for o in seen.values())
    assert len(set(said(seen, "drew"))) == different


@pytest.mark.parametrize(
    "left",
    [
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
        "faulthandler.dump_traceback_later(60)",  # a thread that Python does not list
        "child = os.posix_spawnp('sleep', ['sleep', '60'], os.environ)",
        "pipe = os.pipe()",
        "log = open('log', 'w')",
        "shared = mmap.mmap(-1, 8)",
        "signal.alarm(60)",
    ],
)
def test_a_file_runs_cold_if_its_import_leaves_what_a_fork_would_lose_or_share(repro, observed, left):
    imports = "import faulthandler, mmap, os, signal, threading, time"
    repro.write("c/test_a.py", f"{imports}\n{left}\ndef test_1(): pass\ndef test_2(): pass")
    assert [(o.forked, o.failure, o.problem) for o in observed().values()] == [(False, None, None)] * 2


def test_a_crash_on_the_way_out_is_charged_to_its_own_check(repro, observed):
    repro.write(
        "c/test_a.py",
        """
        import atexit, ctypes, json, os, sys, threading, time, pytest
        libc, kept = ctypes.CDLL(None), []
        class Bomb:
            def __del__(self, abort=os.abort): abort()

        def c_handler(): getattr(libc, "__cxa_atexit")(libc.abort, None, None)
        def destructor(): kept.append(Bomb())
        def handler(): atexit.register(os.abort)
        def thread(): threading.Timer(0.1, os.abort).start()
        def on_a_module(): json.bomb = Bomb()
        def on_a_class(): json.JSONDecoder.bomb = Bomb()

        def test_first(): pass
        @pytest.mark.parametrize("harm", [c_handler, destructor, handler, thread, on_a_module, on_a_class])
        def test_harm(harm): harm()
        def test_last(): pass
        """,
    )
    signals = [o.failure and o.failure.signal for o in observed().values()]
    assert signals == [None, *["SIGABRT"] * 6, None]


def test_an_import_that_crashes_as_python_takes_it_apart_fails_every_check(repro, observed):
    bomb = "import os\nclass Bomb:\n    def __del__(self, abort=os.abort): abort()\npytest.bomb = Bomb()\n"
    repro.write("c/test_a.py", f"{THRICE}{bomb}@thrice\ndef test_a(n): pass")
    assert [o.failure.signal for o in observed().values()] == ["SIGABRT"] * 3


def test_a_collection_in_a_check_frees_what_the_import_made(repro, observed):
    repro.write(
        "c/test_a.py",
        """
        import gc, weakref, pytest
        class Ring: pass
        held = [Ring()]
        held[0].next = held[0]

        @pytest.mark.parametrize("n", range(3))
        def test_a(n):
            ring = weakref.ref(held.pop())
            gc.collect()
            assert not ring()
        """,
    )
    seen = observed()
    assert (len(seen), failures(seen)) == (3, {})


def test_a_check_that_ends_the_process_it_was_copied_from_runs_again_cold(repro, observed):
    repro.write(
        "c/test_a.py",
        """
        import os
        importer = os.getpid()
        def test_1(): pass
        def test_2():
            if importer != os.getpid(): os.kill(importer, 9)
        def test_3(): os.closerange(3, 256)
        def test_4(): pass
        """,
    )
    warm = observed()
    assert [o.forked for o in warm.values()] == [True, False, True, True]
    assert list(failures(warm)) == list(failures(observed(warm=False)))


@pytest.mark.network
@x86_only
@pytest.mark.parametrize("line", ["", "tiny.count()"])
def test_each_check_has_its_own_emulated_gpu_and_journal(repro, line):
    repro.write("c/tiny.py", TINY_FRAMEWORK)
    repro.write(
        "c/test_a.py",
        f"""
        import os, tiny
        print("imported by", os.getpid())
        {line}
        def test_before(): tiny.allocate(1)
        def test_invented(): assert tiny.computed() == 0
        def test_after(): tiny.allocate(1)
        """,
    )
    run = repro("try", "c", "--device", "emulated", *HOST)
    assert list(run.verdicts.values()) == ["passed", "inconclusive", "passed"]
    first, _, last = (log_of(result).split("imported by ")[1].split()[0] for result in run.results)
    assert (first == last) == (line == "")


@pytest.mark.network
def test_numpy_is_forked_with_its_thread_pool_and_its_seed(repro):
    repro.matrix(e="packages: {numpy: 1.26.4}, env: {OPENBLAS_NUM_THREADS: 2}")
    for name, start in {"seeded": "np.random.seed(1)", "unseeded": "np.random.rand()"}.items():
        repro.write(
            f"cases/c/test_{name}.py",
            f"""
            import os, numpy as np, pytest
            importer, ones = os.getpid(), np.ones((400, 400))
            {start}
            ones @ ones

            @pytest.mark.parametrize("n", range(2))
            def test_{name}(n):
                assert importer != os.getpid() and (ones @ ones)[0, 0] == 400
                print("drew", np.random.rand())
            """,
        )
    run = repro("run", *LOCAL)
    drawn = [log_of(result).split("drew ")[1].split()[0] for result in run.results]
    assert (run.status, drawn[0] == drawn[1], drawn[2] == drawn[3]) == (0, True, False)
