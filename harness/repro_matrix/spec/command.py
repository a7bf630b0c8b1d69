"""A command line as a program's arguments. It is split as a shell would split it, and no shell runs it."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

MAX_LENGTH = 100_000
ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
PIECE = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|\$[\w{(]|.""", re.DOTALL)
"""A quoted stretch, an escaped character, the start of an expansion, or any other character."""
EXPANSION = re.compile(r"\$[\w{(]|`")
OPERATORS = set("|&;<>()\n")
PYTEST = ("pytest", "py.test")
MPI_LAUNCHERS = ("mpiexec", "mpirun", "mpiexec.hydra", "orterun")
LAUNCHERS = (
    *MPI_LAUNCHERS,
    *("torchrun", "torch.distributed.run", "torch.distributed.launch", "paddle.distributed.launch"),
    *("accelerate", "deepspeed", "horovodrun"),
)
"""Programs and modules that start the user's program, and fail because it did."""


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]
    variables: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def text(self) -> str:
        """The command as one would type it. `parse_command` reads it back."""
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        return " ".join([*assignments, shlex.join(self.arguments)])

    @property
    def program(self) -> str:
        """The name of what it runs: the module of `python -m`, or else the first argument's file name."""
        name, *rest = self.arguments
        name = name.rpartition("/")[2]
        if re.fullmatch(r"python[\d.]*", name):
            for position, argument in enumerate(rest):
                if argument.startswith("-m"):
                    return argument[2:] or "".join(rest[position + 1 : position + 2])
                if argument == "-c" or argument.endswith(".py"):
                    break
        return name

    @property
    def needs_pytest(self) -> bool:
        """Whether it names pytest anywhere, as `mpiexec -n 2 pytest` and `coverage run -m pytest` do."""
        return self.program in PYTEST or any(argument in PYTEST for argument in self.arguments)


def _needs_a_shell(what: str) -> ValueError:
    shown = "a second line" if what == "\n" else f"'{what}'"
    return ValueError(
        f"{shown} needs a shell, and a command runs without one. "
        "If it is plain text, put it in single quotes. Otherwise move the command into a script."
    )


def _plain(text: str) -> str:
    """Drop a comment and join continued lines. Raises ValueError for what only a shell could do."""
    kept: list[str] = []
    for found in PIECE.finditer(text):
        piece = found[0]
        if piece == "#" and (not kept or kept[-1].isspace()):
            if "\n" in text[found.end() :]:
                raise _needs_a_shell("\n")
            break
        if piece in OPERATORS:
            raise _needs_a_shell(piece)
        if not piece.startswith("'") and (expansion := EXPANSION.search(re.sub(r"\\.", " ", piece))):
            raise _needs_a_shell(expansion[0][0])
        if piece.startswith('"'):  # shlex would keep these backslashes
            piece = re.sub(r"\\(.)", _unescaped, piece, flags=re.DOTALL)
        if piece != "\\\n":
            kept.append(piece)
    return "".join(kept)


def _unescaped(escape: re.Match[str]) -> str:
    return {"$": "$", "`": "`", "\n": ""}.get(escape[1], escape[0])


def parse_command(text: str) -> Command:
    """Raises ValueError, whose message says what to change."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the command is longer than {MAX_LENGTH:,} characters. Move it into a script.")
    if "\0" in text:
        raise ValueError("the command holds a NUL character. Remove it.")
    plain = _plain(text.strip())
    try:
        words = shlex.split(plain)
    except ValueError:
        raise ValueError("the command ends inside a quote or after a backslash. Complete it.") from None
    variables: dict[str, str] = {}
    for position, word in enumerate(words):
        if not ASSIGNMENT.match(word):
            if not word:
                break
            return Command(tuple(words[position:]), variables)
        name, _, value = word.partition("=")
        variables[name] = value
    raise ValueError("the command names no program. Write one, as in `python train.py`.")
