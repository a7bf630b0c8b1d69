"""Runs one cell's checks in a tox environment: python tox_cell.py CELL.json. Python 3.6 and up.

Plain commands could pass without having run: tox does not look at what is installed, and pytest
exits 0 when every test skips, or when one calls os._exit(0).
"""

import json
import os
import subprocess
import sys
import tempfile

from check_facts import installed

HERE = os.path.dirname(os.path.abspath(__file__))


def is_installed(apt_package):
    query = ["dpkg-query", "--show", "--showformat=${Status}", apt_package.split("=")[0]]
    try:
        return subprocess.check_output(query, stderr=subprocess.DEVNULL).endswith(b" installed")
    except (OSError, subprocess.CalledProcessError):
        return False


def departures(cell):
    found = installed(sys.prefix, sys.path)["packages"]
    found["python"] = "{}.{}".format(*sys.version_info)
    for name, version in cell["versions"].items():
        if found.get(name) != version and release_of(found.get(name, "")) != release_of(version):
            yield "{} is {}, not {}".format(name, found.get(name, "missing"), version)
    yield from (f"apt's {name} is missing" for name in cell["apt"] if not is_installed(name))


def release_of(version):
    """A package's own record may spell its version in a way that is not normal."""
    from pip._vendor.packaging.version import parse

    return version and parse(version)


def run_script(case, script, env):
    """Each of these returns how many checks ran, and what went wrong."""
    command = [sys.executable, "-X", "faulthandler", os.path.join(".", script)]
    try:
        status = subprocess.call(command, cwd=case["folder"], env=env, timeout=case["timeout"])
    except subprocess.TimeoutExpired:
        return 1, "timed out"
    return 1, status and f"ended with status {status}"


def run_pytest(case, files, env):
    with tempfile.TemporaryDirectory() as scratch:
        job, tally = os.path.join(scratch, "job"), os.path.join(scratch, "tally")
        with open(job, "w") as file:
            json.dump(dict(case, files=files, tally=tally), file)
        path = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), HERE]))
        options = ["-p", "tox_plugin", "--rootdir", ".", "--confcutdir", case["top"], "--maxfail=0"]
        options += [] if case["configured"] else ["-c", os.devnull]  # not the settings of a folder above
        command = [sys.executable, "-m", "pytest", *options, *case["targets"]]
        status = subprocess.call(command, cwd=case["folder"], env=dict(env, PYTHONPATH=path, TOX_JOB=job))
        if not os.path.exists(tally):
            return 0, f"pytest ended with status {status} before it had finished"
        with open(tally) as file:
            counts = json.load(file)
    if status not in (0, 5):  # 5 is for no tests, which `ran` accounts for
        return counts["ran"], f"pytest ended with status {status}"
    return counts["ran"], counts["unfinished"] and "pytest did not run every test"


def main(description):
    with open(description, encoding="utf-8") as file:
        cell = json.load(file)
    if cell["refusal"]:
        return "tox cannot run {id}: {refusal}. Use `repro run`.".format(**cell)
    wrong = list(departures(cell))
    if wrong:
        return "this is not {}: {}.".format(cell["id"], "; ".join(wrong))
    total = 0
    for case in cell["cases"]:
        case.update({key: os.path.abspath(case[key]) for key in ("folder", "top")})
        env = dict(os.environ, **case["env"])
        jobs = [(run_script, script, script) for script in case["scripts"]]
        jobs += [(run_pytest, files, files[0] if len(files) == 1 else "tests") for files in case["batches"]]
        for run, subject, name in jobs:
            print("==", case["id"], name, flush=True)
            ran, problem = run(case, subject, env)
            total += ran
            wrong += ["{} {}: {}".format(case["id"], name, problem)] if problem else []
    for name in cell["left_out"]:
        print("== not run, as it is expected to fail:", name)
    return "\n".join(wrong) or (None if total else "no check ran: every one was skipped.")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
