"""Runs the checks under repro-matrix's agent, which sees whether each really ran and passed.

It exits 1 if any check fails, expected or not, or if none runs. It needs Python 3.6 or newer.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter

HERE = os.path.dirname(os.path.abspath(__file__))


def read(name):
    with open(os.path.join(HERE, name), encoding="utf-8") as file:
        return json.load(file)


def say(text):
    """A check's words must not steer the terminal, or a CI runner."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
    text = re.sub(r"(?m)(^[^\S\n]*:):|(#)#(?=\[)", r"\1\2 ", text)
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace") + b"\n")
    sys.stdout.flush()


def wrong_output(outcome):
    """What its case says of its output, and did not hold."""
    wrong = [f"it printed '{text}'" for text in outcome.get("unwanted", ())]
    wrong += [f"it did not print '{text}'" for text in outcome.get("missing", ())]
    forbidden = [warning for warning in outcome.get("warnings", ()) if warning["is_forbidden"]]
    return wrong + ["{category}: {message}".format(**warning) for warning in forbidden]


def judge(outcome):
    """Return a word for what the agent saw, and the reason."""
    failure = outcome.get("failure")
    if outcome.get("problem") is not None:
        return "broken", outcome["problem"]
    if not failure and wrong_output(outcome):
        return "failed", "\n".join(wrong_output(outcome))
    if outcome.get("skipped") is not None:
        return "skipped", outcome["skipped"]
    if failure:
        said = "{}: {}".format(failure.get("type") or failure["kind"], failure["message"])
        return "xfailed" if outcome.get("xfail") else "failed", said
    if outcome.get("changed"):
        return "broken", "it changed {}, which choose its device".format(", ".join(outcome["changed"]))
    return ("failed", "a strict xfail passed") if outcome.get("xfail") else ("passed", "")


def main():
    start, counts = read("start.json"), Counter()
    unfinished = {case["id"] for case in read("job.json")["cases"]}
    command, env = [sys.executable, *start["arguments"]], dict(os.environ, **start["env"])
    with subprocess.Popen(command, cwd=HERE, env=env, stdout=subprocess.PIPE) as agent:
        # A .pth file may print as Python starts.
        for event in (json.loads(line) for line in agent.stdout if line.startswith(b'{"')):
            if event["event"] == "finished":
                unfinished.discard(event["case"])
            elif event["event"] == "probed" and event["outcome"].get("failure"):
                say("== the device is not the one that was asked for: " + judge(event["outcome"])[1])
                agent.terminate()
                return 1
            elif event["event"] == "observation":
                outcome = event["outcome"]
                word, reason = judge(outcome)
                counts[word] += 1
                say("== {} {} {}".format(event["case"], event["check"], word))
                for text in filter(None, [outcome.get("output"), outcome.get("traceback"), reason]):
                    say(text.rstrip())
    if agent.returncode or unfinished:
        say("== the agent stopped before it had run every check")
        return 1
    ran = counts["passed"] + counts["xfailed"] + counts["failed"]
    tally = [f"{count} {word}" for word, count in sorted(counts.items())]
    say("== " + ", ".join(tally if ran else [*tally, "no check ran"]))
    return 1 if counts["failed"] or counts["broken"] or not ran else 0


if __name__ == "__main__":
    sys.exit(main())
