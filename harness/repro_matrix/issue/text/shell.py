"""One line that was typed into a shell, as the commands that it runs. No shell is ever started."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from repro_matrix.issue.text.names import word_set
from repro_matrix.issue.text.report import Line
from repro_matrix.spec.command import Command

MAX_WIDTH = 4000
PROMPT = re.compile(
    r"""\s{0,12}(?:\([\w./ -]{1,60}\)\ ?)?              # a virtual environment's name
    (?: \[[^\]\n]{1,120}\][$\#%]\ ?                     # [me@box project]$
      | [\w.-]{1,60}@[\w.-]{1,60}[: ][^$\#%\n]{0,200}[$\#%]\ ?
      | (?:PS\ )?[A-Z]:\\[^>\n]{0,200}>\ ?
      | (?:~|/|bash-|sh-)[\w./~-]{0,200}\ ?[$\#][ ]
      | ➜\ +\S{1,100}\ (?:git:\(\S{1,100}\)\ )?(?:✗\ )?
      | [$%❯λ][ ]
      | [$!>+]\ ?(?=python|pytest|torchrun|mpi)
    )""",
    re.VERBOSE,
)
VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
PYTHON = re.compile(r"(?:i?python|pypy)[\d.]{0,6}|py")
LAUNCHERS = word_set("python pytest torchrun mpiexec mpirun")
WRAPPERS = (
    *([name] for name in ("env", "exec", "nohup", "sudo", "time", "xvfb-run")),
    *([name, "run"] for name in ("hatch", "pdm", "pipenv", "pixi", "poetry", "uv")),
)
"""They run the rest of the line."""
NOT_THE_BUG = word_set("""
    . activate alias apk apt apt-get awk bash bazel brew cargo cat cd chmod chown clang clear cmake code
    conda cp curl date df diff dir dnf docker docker-compose dpkg du easy_install echo ensurepip exit export
    find free g++ gcc gdb gh git grep hatch head hostname ipykernel java jupyter jupyter-lab
    jupyter-notebook kill kubectl ldd less lldb ln ls lsb_release lscpu make mamba micromamba mkdir module
    more mv nano ninja node nox npm nvcc nvidia-smi pacman pdm pip pip-compile pipdeptree pipenv pipx pixi
    podman poetry popd printenv printf ps pushd pwd pyenv rm rocm-smi rocminfo rsync sbatch scp sed set sh
    sleep source srun ssh sw_vers tail tar tee top touch tox tree type ulimit uname unset unzip uv venv vi
    vim virtualenv wc wget where which whoami yum zsh
""")
"""They set a machine up, look at it, or are no Python program."""
ASKS_FOR_VERSIONS = re.compile(r"collect_env|show_versions|^(--version|-VV?|version|env)$")
OPTIONS_WITH_VALUES = ("-W", "-X")


@dataclass
class Shell:
    """What earlier lines of one session have set."""

    variables: dict[str, str] = field(default_factory=dict)
    folder: str = ""

    def run(self, text: str) -> Iterator[Command]:
        """The commands of a line that could show a bug."""
        for words in _simple_commands(text):
            if words[0] in ("export", "set") or all(map(VARIABLE.fullmatch, words)):
                self.variables |= {found[1]: found[2] for found in map(VARIABLE.fullmatch, words) if found}
            elif words[0] == "cd" and len(words) == 2:
                self.folder = words[1]
            elif command := self._command([self._expanded(word) for word in words]):
                yield command

    def _expanded(self, word: str) -> str:
        return re.sub(r"\$\{?(\w+)\}?", lambda found: self.variables.get(found[1], found[0]), word)

    def _command(self, words: list[str]) -> Command | None:
        variables = dict(self.variables)
        while words:
            if found := VARIABLE.fullmatch(words[0]):
                variables[found[1]] = found[2]
                words = words[1:]
            elif wrapper := next((each for each in WRAPPERS if words[: len(each)] == each), None):
                words = words[len(wrapper) :]
            else:
                break
        # Those that point into the reporter's machine, such as PATH, would only break ours.
        portable = {name: value for name, value in variables.items() if not re.match(r"[/~$]", value)}
        if not words:
            return None
        command = Command(tuple(_with_plain_program(words)), portable)
        return command if _could_show_a_bug(command) else None


def under(lines: Sequence[Line], at: int) -> Iterator[int]:
    """The positions of what a command in a fence printed, which runs up to the next prompt."""
    for below in range(at + 1, len(lines)):
        line = lines[below]
        if not line.fence or line.fence_start != lines[at].fence_start or PROMPT.match(f"{line.text} "):
            return
        yield below


def installed_before(lines: Sequence[Line], at: int) -> str:
    """The last line of its fence that installs something, if any."""
    start = max(lines[at].fence_start, at - 100) if lines[at].fence else at
    return next((line.text[:300] for line in lines[start:at][::-1] if " install " in line.text), "")


def _simple_commands(text: str) -> Iterator[list[str]]:
    """Without their redirections, and without whatever their output is piped to."""
    text = re.sub(r"(?<=[\w.:])\\(?=[\w.])", "/", text[:MAX_WIDTH])  # a path on Windows
    text = re.sub(r"(?<=\s)[12&]?>{1,2}(?:&\d| ?[\w./~$-]+)|\s#(?:\s[^'\"]*)?$", "", text)
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return
    is_piped = False
    for is_operator, group in groupby(words, lambda word: word in (";", "&", "&&", "|", "||", "|&")):
        if is_operator:
            is_piped = next(group).startswith("|")
        elif not is_piped:
            yield list(group)


def _plain_name(word: str) -> str:
    name = word.rpartition("/")[2].removesuffix(".exe")
    return "python" if PYTHON.fullmatch(name) else {"py.test": "pytest", "pytest-3": "pytest"}.get(name, name)


def _with_plain_program(words: Sequence[str]) -> list[str]:
    """`~/venv/bin/python3.8` is the environment's own `python` here, also after a launcher."""
    if words[0].startswith("./") and words[0].endswith(".py"):
        return ["python", *words]
    program, rest = _plain_name(words[0]), list(words[1:])
    if program == "python" and rest and re.fullmatch(r"-[23](\.\d+)?", rest[0]):
        del rest[0]
    if program in ("mpiexec", "mpirun"):
        rest = ["python" if _plain_name(word) == "python" else word for word in rest]
    return [program, *rest]


def python_target(command: Command) -> tuple[str, str]:
    """What Python is told to run: `file`, `-m` or `-c`, and the name or code. Both are empty for none."""
    if "python" not in command.arguments or command.arguments[0] not in LAUNCHERS:
        return "", ""
    words = iter(command.arguments[command.arguments.index("python") + 1 :])
    for word in words:
        if word in OPTIONS_WITH_VALUES:
            next(words, "")
        elif word.startswith(("-m", "-c")):
            return word[:2], word[2:] or next(words, "")
        elif not word.startswith("-"):
            return "file", word
    return "", ""


def runs_pytest(command: Command) -> bool:
    return command.arguments[0] == "pytest" or python_target(command) == ("-m", "pytest")


def python_files(command: Command) -> list[str]:
    """Those among its arguments, without pytest's `::name`."""
    paths = (word.partition("::")[0].removeprefix("./") for word in command.arguments)
    return [path for path in paths if path.endswith((".py", ".ipynb")) and not path.startswith("-")]


def _could_show_a_bug(command: Command) -> bool:
    program, *rest = command.arguments
    if any(ASKS_FOR_VERSIONS.search(word) for word in rest) and not python_files(command):
        return False
    if program != "python":
        is_name = re.fullmatch(r"[a-z][\w-]{1,60}", program) is not None
        return is_name and program.rstrip("0123456789") not in NOT_THE_BUG
    how, target = python_target(command)
    if how == "-c":  # with nothing around it, its code is simply the script
        return bool(command.variables) and "version" not in target
    if how == "-m":
        return re.fullmatch(r"[\w.]+", target) is not None and target not in {*NOT_THE_BUG, "build"}
    name = target.rpartition("/")[2]
    return how == "file" and name.endswith((".py", ".ipynb")) and name not in ("setup.py", "collect_env.py")
