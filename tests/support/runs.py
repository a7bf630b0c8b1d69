"""Reports to write in each format, without running anything."""

import shlex

from repro_matrix.results.check_result import CheckResult, DeviceSummary, Tolerance
from repro_matrix.results.news import Cause, Change, Drift, Gone, Move, News, Timeline
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict, exit_status

CPU = DeviceSummary("cpu", "cpu", 1, False)
OLD, NEW = "lib/lib-1.0/cpu", "lib/lib-latest/cpu"
NIGHTS = [f"2026-01-0{day}T02:00:00Z" for day in (1, 2, 3)]
RELEASE, DEPENDENCY = Move("lib", "1.9", "2.0"), Move("dep", "3.1", "3.2")
MARKUP = (
    "</script><img src=x onerror=alert(1)> <!-- <script> ]]> </details> &amp; {{ 7 * 7 }} \\| a|b `` ` "
    "@octocat #1 [link](x) www.example.invalid **bold**\n```\n# title\n\n<b>\n~~~\n| x |\n|---|\n\\"
)
UNPRINTABLE = "\x00\x08\x1b[31m\r\x85\udc80\uffff"


def record(check, verdict="passed", cell=NEW, case="api", **fields):
    rerun = shlex.join(["repro", "run", "--cell", cell, "--case", case, "--check", check])
    usual = {"reason": "", "runtime": "docker", "device": CPU, "python": "3.11.9", "seconds": 0.25}
    usual |= {"log": f"logs/{cell}/{case}/{check}.log", "rerun": rerun}
    return CheckResult(cell, case, check, Verdict(verdict), **usual | fields)


def failed(check, message="boom", verdict="regressed", **fields):
    failure = Failure("exception", message, "ValueError")
    return record(check, verdict, **{"failure": failure, "output": f"Traceback\n{failure}"} | fields)


def report(*records, **fields):
    status = exit_status((r.verdict for r in records), strict=fields.get("strict", False))
    return RunResult("run-1", NIGHTS[-1], records, **{"exit_status": status} | fields)


def third_night(cause=None):
    """A release broke one check and mended another. One more was failing already, and a value drifted."""

    def loss(cell, number):
        values, tolerances = {"loss": Value((), (number,))}, {"loss": Tolerance(rtol=0.01)}
        return record("test_loss", cell=cell, case="train", values=values, tolerances=tolerances)

    broke, known = failed("test_alias", "no attribute 'float'"), failed("test_old", "long known", cell=OLD)
    mended, drifted = record("test_mended"), loss(NEW, 0.75)
    records = [record("test_alias", cell=OLD), known, record("test_mended", cell=OLD), loss(OLD, 0.5)]
    records += [broke, record("test_old"), mended, drifted]
    news = News(
        since=NIGHTS[1],
        failures=[Change(broke, Verdict.PASSED, moved=[DEPENDENCY, RELEASE], cause=cause)],
        recoveries=[Change(mended, Verdict.REGRESSED)],
        known=[Change(known, Verdict.REGRESSED, since=NIGHTS[0])],
        releases={RELEASE: [NEW]},
        moves={NEW: [DEPENDENCY, RELEASE]},
        drifts=[Drift(drifted, "loss", "0.5 became 0.75")],
    )
    verdicts = {r.key: [r.verdict] * 3 for r in records}
    verdicts[broke.key] = [None, Verdict.PASSED, Verdict.REGRESSED]
    verdicts[mended.key] = [Verdict.REGRESSED, Verdict.REGRESSED, Verdict.PASSED]
    return report(*records, news=news, timeline=Timeline(NIGHTS, verdicts))


def saying(text, cells=1, checks=1):
    """The text is in every place that a check, a package or a matrix can fill."""
    fields = {"reason": text, "packages": {text: text}, "values": {text: Value((1,), (float("nan"),))}}
    names = [f"{n}{text}" for n in range(cells)]
    records = [
        failed(f"{n}{text}", f"{n}{text}", "changed", cell=cell, case=text, **fields)
        for cell in names
        for n in range(checks * 3)
    ]
    moves = [Move(f"{n}{text}", text, text) for n in range(checks * 2)]
    causes = [None, Cause(moves[0], text), Cause(None, text)]
    changes = [Change(r, Verdict.PASSED, moved=moves, cause=causes[n % 3]) for n, r in enumerate(records)]
    news = News(
        since=NIGHTS[1],
        failures=changes,
        recoveries=changes,
        known=changes,
        releases=dict.fromkeys(moves[::2], names),
        moves=dict.fromkeys(names, moves),
        drifts=[Drift(r, text, text) for r in records],
        gone=[Gone(*r.key, Verdict.PASSED) for r in records],
    )
    skipped = record(text, "skipped", cell=names[0], reason=text)
    return report(*records, skipped, news=news, error=text, unsuited=[text])


def large(checks, cells):
    """One result in a hundred fails, each in its own way."""
    records = [
        (failed(name, f"boom {n} {m}", **place) if (n + m) % 100 == 99 else record(name, **place))
        for m in range(cells)
        for n in range(checks)
        for name, place in [
            (f"test_a.py::test_n[{n}]", {"cell": f"lib/lib-1.{m}/cpu", "case": f"case-{n // 50}"})
        ]
    ]
    return report(*records, timeline=Timeline(NIGHTS, {r.key: [r.verdict] * 3 for r in records}))
