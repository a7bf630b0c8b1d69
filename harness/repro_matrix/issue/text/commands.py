"""The commands that a report says were run: behind a prompt, on a line of their own, or in a sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

from repro_matrix.issue.text.labels import Role, label_above, role_of
from repro_matrix.issue.text.names import word_set
from repro_matrix.issue.text.report import Line, passages
from repro_matrix.issue.text.shell import LAUNCHERS, MAX_WIDTH, PROMPT, Shell, python_files
from repro_matrix.issue.text.tracebacks import Frame
from repro_matrix.spec.command import Command

MAX_COMMANDS = 200
SHELL_FENCES = word_set("bash bat cmd console powershell sh shell shell-session terminal zsh")
QUOTED = re.compile(
    r"`{1,3}([^`\n]{1,1000})`"
    r"|[\"“']((?:python|pytest|torchrun|mpi)[^\"”'\n]{1,1000})[\"”']"
)
STARTS = re.compile(
    r"(?<![\w./`=-])(?:[A-Z][A-Z_\d]{1,60}=\S{0,200} ){0,8}"
    r"(?:python[\d.]{0,6}|pytest|torchrun|mpiexec|mpirun) (?=\S)"
    r"|(?:(?<=\brun )|(?<=\brunning )|(?<=\bcommand )|(?<=\bcommand: ))[a-z][\w-]{1,60} (?=-|\S{1,200}\.\w)",
    re.ASCII,
)
RUN_CUE = re.compile(r"(?i)\b(r[au]n(s|ning)?|execut\w+|commands?|launch\w*|invok\w+|typ(e|ed|ing)|cli)\b")
ENDS_A_COMMAND = word_set("""
    a after again also an and are as at because before but by causes crashes does doesn't ends fails failed
    for from gets gives hangs however i if in inside instead is it just leads my now on or outputs prints
    produces raises results returns segfaults shows since so that the then there this throws to under using
    was we when where which while will with without works would yields you - -- — –
""")
OPTION_OR_PATH = re.compile(r"--?[A-Za-z]|[\w.~*-]*[/=]|[\w-]+\.[A-Za-z]\w{0,7}(::|$)")
SUGGESTED = re.compile(
    r"(?i)\b(work-?around|instead of|(could|can|please) (you )?try|to (fix|install|build))\b"
)


class Setting(IntEnum):
    """Where a command stands. The lower it is, the surer that it is a command and is whole."""

    PROMPT = 0
    LINE = 1
    QUOTES = 2
    SENTENCE = 3


EVIDENCE = {
    Setting.PROMPT: "after a shell's prompt",
    Setting.LINE: "on a line of its own",
    Setting.QUOTES: "quoted in a sentence",
    Setting.SENTENCE: "in a sentence",
}


@dataclass(frozen=True)
class Typed:
    """A command, and where the report has it."""

    command: Command
    evidence: str
    positions: Sequence[int] = ()
    """The lines that hold it and nothing else."""
    at: int = 0
    setting: Setting = Setting.PROMPT
    folder: str = ""
    """Where the last `cd` before it went."""
    follows_another: bool = False
    """An earlier command of the same session may have made something that it needs."""
    is_stated: bool = True


def _has_arguments(command: Command) -> bool:
    return any(OPTION_OR_PATH.match(word) for word in command.arguments[1:])


def _reads_as_command(command: Command, is_announced: bool) -> bool:
    """With no prompt before it, `pytest 7.1` or `numpy is slow` must not be taken for one."""
    program, *rest = command.arguments
    if rest and (rest[0] in ENDS_A_COMMAND or re.match(r"[=:<>(|\d]|v\d", rest[0])):
        return False
    if program in LAUNCHERS:
        return _has_arguments(command) or (program == "pytest" and is_announced and len(rest) < 2)
    is_code = any(re.search(r"[()]|^=$", word) for word in rest) or program in ("import", "from")
    return is_announced and _has_arguments(command) and not is_code and program not in ENDS_A_COMMAND


def _until_prose(text: str) -> str:
    """The start of a text, up to where its words stop being arguments."""
    kept: list[str] = []
    for word in re.findall(r"""(?:"[^"]{0,500}"|(?<!\w)'[^']{0,500}'|\S)+""", text[:MAX_WIDTH]):
        is_value = bool(kept) and kept[-1].startswith("-") and len(word) == 1 and word.islower()
        if (word.lower().rstrip(",.:") in ENDS_A_COMMAND and not is_value) or word.startswith("("):
            break
        plain = re.match(r"[ -~]*", word)
        assert plain
        bare = plain[0] if word in (".", "..") else plain[0].rstrip(".,;:!?)")
        kept.append(bare)
        if bare != word:
            break
    return " ".join(kept)


def _in_sentence(text: str) -> Iterator[tuple[Command, Setting, str]]:
    """Each with the clause around it."""
    text = text[:MAX_WIDTH]
    found = [(each, each[1] or each[2], Setting.QUOTES) for each in QUOTED.finditer(text)]
    unquoted, reached = QUOTED.sub(lambda each: "(" + " " * (len(each[0]) - 1), text), 0
    for each in STARTS.finditer(unquoted):
        if each.start() >= reached:
            words = _until_prose(unquoted[each.start() :])
            found.append((each, words, Setting.SENTENCE))
            reached = each.start() + len(words)
    for each, words, setting in found:
        end = each.end() if setting is Setting.QUOTES else each.start() + len(words)
        breaks = r"[.;!?] |\b(?:[Bb]ut|while|whereas)\b"
        before = re.split(breaks, text[max(0, each.start() - 100) : each.start()])[-1]
        after = re.split(breaks, text[end : end + 100])[0]
        prompt = PROMPT.match(words)
        has_outcome = re.match(r" (fails|crashes|ends|gives|raises|prints|dies|hangs|segfaults)\b", after)
        for command in Shell().run(words[prompt.end() if prompt else 0 :]):
            if _reads_as_command(command, bool(prompt or has_outcome or RUN_CUE.search(before))):
                yield command, setting, f"{before} {after}"


def _joined(lines: Sequence[Line], start: int) -> tuple[str, range]:
    """A line with those that continue it."""
    parts, end = [lines[start].text], start + 1
    while parts[-1].endswith(("\\", " ^", " `")) and end < min(len(lines), start + 100) and lines[end].text:
        parts[-1:] = [parts[-1][:-1], lines[end].text.removeprefix("> ")]
        end += 1
    return " ".join(part.strip() for part in parts), range(start, end)


def _in_passage(lines: Sequence[Line], positions: Sequence[int], skipped: set[int]) -> Iterator[Typed]:
    shell, reached, has_run, has_prompts = Shell(), 0, False, False
    for at in positions:
        line = lines[at]
        if at < reached or at in skipped or not line.text:
            continue
        text, span = _joined(lines, at)
        prompt, label = PROMPT.match(text), label_above(lines, at)
        has_prompts = has_prompts or bool(prompt and line.fence)
        found: list[Command] = []
        if prompt:
            found = list(shell.run(text[prompt.end() :]))
        elif not has_prompts and (line.fence or _until_prose(text) == " ".join(text.split())):
            is_announced = not has_run and bool(line.info in SHELL_FENCES or RUN_CUE.search(label))
            is_announced = is_announced and bool(line.fence or not lines[at - 1].text or at == 0)
            found = [command for command in shell.run(text) if _reads_as_command(command, is_announced)]
        for command in found:
            setting = Setting.PROMPT if prompt else Setting.LINE
            if not _is_healthy(label) and not re.search(r"# *(works|ok|fine|passes)\b", text, re.IGNORECASE):
                yield Typed(command, EVIDENCE[setting], span, at, setting, shell.folder, has_run)
            has_run = bool(line.fence)
        reached = span.stop
        if not found and not line.fence:
            for command, setting, clause in _in_sentence(text):
                if not _is_healthy(clause):
                    yield Typed(command, EVIDENCE[setting], (), at, setting)


def _is_healthy(words: str) -> bool:
    return role_of(words) is Role.HEALTHY or SUGGESTED.search(words) is not None


def find_commands(lines: Sequence[Line], skipped: set[int]) -> list[Typed]:
    """The reporter's own, less any that is said to work. `skipped` are the lines of tracebacks and files."""
    own = (positions for positions in passages(lines) if lines[positions[0]].by_reporter)
    found = (typed for positions in own for typed in _in_passage(lines, positions, skipped))
    return list(islice(found, MAX_COMMANDS))


def in_traceback(command: Command, frames: Sequence[Frame]) -> bool:
    """Whether a frame lies in the file or the console script that the command names."""
    named = {path.rpartition("/")[2] for path in python_files(command)} | {command.arguments[0]}
    return any(frame.path.rpartition("/")[2] in named for frame in frames if not frame.installed)


def choose_command(found: Sequence[Typed], frames: Sequence[Frame], failure_at: int | None) -> Typed | None:
    """One that the traceback bears out; else the nearest above the failure; else a session's last."""

    def rank(order: int) -> tuple[bool, float, bool, Setting, int]:
        typed = found[order]
        is_above = failure_at is not None and typed.at <= failure_at
        distance = failure_at - typed.at if failure_at is not None and is_above else float("inf")
        is_followed = order + 1 < len(found) and found[order + 1].follows_another
        return not in_traceback(typed.command, frames), distance, is_followed, typed.setting, order

    return found[min(range(len(found)), key=rank)] if found else None


def implied_by_traceback(frames: Sequence[Frame]) -> Typed | None:
    """`python FILE` for the file that a traceback starts in. Its arguments are not known."""
    first = frames[0] if frames else None
    if not first or first.function != "<module>" or first.installed or not first.path.endswith(".py"):
        return None
    is_absolute = re.match(r"[/~]|[A-Za-z]:|\.\.", first.path)
    path = first.path.rpartition("/")[2] if is_absolute else first.path
    if path.startswith("-") or path[:-3].isdigit():  # the second is a notebook's cell
        return None
    return Typed(Command(("python", path), {}), "the file that the traceback starts in", is_stated=False)
