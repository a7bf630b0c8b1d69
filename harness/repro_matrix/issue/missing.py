"""What a reproduction lacks, and what to ask for: a file, a GPU, a service, a package or a program."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from repro_matrix.issue.text import names
from repro_matrix.issue.text.questions import ask_for_module
from repro_matrix.results.likeness import headline
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.spec.device import Device

Kind = Literal["file", "download", "gpu", "service", "package", "program"]

MAX_READ = 2000
NO_NETWORK = re.compile(
    r"name resolution|Name or service not known|Network is unreachable|[Cc]ouldn't (connect to|reach)"
    r"|Failed to resolve|Error downloading|URL fetch failure|Offline mode is enabled"
)
REFUSED = re.compile(r"(?i)connection refused|could not connect to (the )?server|can't connect to")
PORT = re.compile(r"(?:port[= ]|(?:localhost|\d\.\d{1,3}):|', )(\d{2,5})\b")
SERVICES = {
    "3306": "MySQL",
    "5432": "PostgreSQL",
    "5672": "RabbitMQ",
    "6379": "Redis",
    "9092": "Kafka",
    "9200": "Elasticsearch",
    "11434": "Ollama",
    "27017": "MongoDB",
}
"""By their usual ports."""
NO_LOGIN = re.compile(r"(?i)api.key|not logged in|unable to locate credentials")
NO_DISPLAY = re.compile(r"(?i)no \$?DISPLAY|connect to (X server|display)|Cannot connect to \"None\"")
NO_FILE = re.compile(
    r"(?i)no such file or directory|(file|directory|folder|path|dataset)\b.{0,200}(not found|does not exist)"
    r"|unable to open (database )?file"
)
NO_GPU = re.compile(
    r"No (CUDA|HIP) GPUs are available|Found no NVIDIA driver|no CUDA-capable device"
    r"|cuda\.is_available\(\) is False|only supported with GPUs, no GPUs found|not compiled with CUDA"
    r"|invalid device ordinal|No supported gpu backend found|requested gpu|CUDA driver version is insuff"
)
PATH = re.compile(
    r"""['"]([^'"\n]{1,300})['"]|(?<!\S)([\w.~/-]{0,200}(?:/[\w.-]{1,100}|\w\.[a-z]\w{1,8}))(?!\w)"""
)
ADDRESS = re.compile(r"https?://[^\s'\")]{1,200}|(?<=host=')[\w.-]{1,200}")


@dataclass(frozen=True)
class Missing:
    kind: Kind
    name: str
    """Empty if the failure does not say which."""
    question: str
    """For the reporter. It says what is missing, in Markdown."""


def code(text: str) -> str:
    """A stranger's text as inline code."""
    return "`" + " ".join(text.replace("`", "'").split())[:300] + "`"


def program_file(name: str, has_repository: bool) -> Missing:
    if has_repository:
        question = f"The command runs {code(name)}, which that commit does not have. Could you post it?"
    else:
        question = (
            f"The command runs {code(name)}, which is not in the report. Could you post a short script that "
            "shows the failure, or name the repository that has this one (for `--repo`)?"
        )
    return Missing("file", name, question)


def own_file(path: str) -> Missing:
    question = f"The traceback goes through {code(path)}, which is in neither the report nor the repository."
    return Missing("file", path, f"{question} Could you post it?")


def edited_file(name: str) -> Missing:
    return Missing("file", name, f"You changed {code(name)}. Could you post it, or the output of `git diff`?")


def program(name: str) -> Missing:
    question = f"It needs the program {code(name)}, which is not installed here. Which package is it from?"
    return Missing("program", name, question)


def package(module: str, has_repository: bool) -> Missing:
    question = (
        f"It needs the package {code(module)}, which is on no index. "
        "Which repository is it from? That can be added with another `--repo`."
    )
    return Missing("package", module, question if has_repository else ask_for_module(module))


def requirement(name: str) -> Missing:
    question = (
        f"The project requires {code(name)}, which could not be installed as it asks. Where is yours from?"
    )
    return Missing("package", name, question)


def gpu(device: Device) -> Missing:
    vendor = "AMD" if device.kind == "rocm" else "NVIDIA"
    wanted = f"{device.count} real {vendor} GPUs" if device.count > 1 else f"a real {vendor} GPU"
    question = f"It needs {wanted}, which this machine lacks. Does it fail for you on a CPU too?"
    return Missing("gpu", device.kind.replace("cpu", "cuda"), question)


def missing_module(failure: Failure) -> str | None:
    found = re.match(r"No module named '([\w.]+)'", failure.message)
    return found[1] if found and failure.type == "ModuleNotFoundError" else None


def absent_program(seen: Observation) -> str | None:
    """The command's own, or one that the code tried to start."""
    failure = seen.failure
    if (
        failure
        and failure.type == "FileNotFoundError"
        and seen.frames
        and seen.frames[-1].function == "_execute_child"
    ):
        found = re.search(r"'([\w.+-]{1,100})'$", headline(failure.message))
        return found[1] if found else None
    return seen.missing_program


def _service(said: str, failure: Failure) -> Missing | None:
    if REFUSED.search(said) or failure.type == "ConnectionRefusedError":
        port = found[1] if (found := PORT.search(said)) else ""
        name = SERVICES.get(port) or (f"port {port}" if port else "")
        which = f"a running {name} server" if port in SERVICES else "a running service"
        where = f" on port {port}" if port else ""
        return Missing("service", name, f"It needs {which}{where}. Could you show the failure without it?")
    if NO_DISPLAY.search(said):
        return Missing(
            "service", "display", "It needs a display. Could you show the failure without a window?"
        )
    if NO_LOGIN.search(said):
        name = (failure.module or "").partition(".")[0]
        question = f"It needs an account with a service, and stops with {code(headline(said))}."
        return Missing("service", name, f"{question} Could you show the failure without that service?")
    return None


def _data(said: str, failure: Failure) -> Missing | None:
    if NO_NETWORK.search(said):
        address = found[0] if (found := ADDRESS.search(said)) else ""
        what = f"from {code(address)}" if address else "something"
        question = f"It downloads {what}, and is run with no network. Could it use made-up data instead?"
        return Missing("download", address, question)
    is_numpys = failure.type == "OSError" and said.endswith(" not found.")
    if failure.type == "FileNotFoundError" or is_numpys or NO_FILE.search(headline(said)):
        name = (found[1] or found[2]) if (found := PATH.search(said)) else ""
        what = (
            f"the file or data set {code(name)}" if name else f"a file or data set ({code(headline(said))})"
        )
        question = (
            f"It needs {what}, which is not here. Could you make the code create a small file of that kind?"
        )
        return Missing("file", name, question)
    return None


def missing_in(
    seen: Observation, installed: Collection[str], device: Device, has_repository: bool
) -> Missing | None:
    """What a run that did not show the reported failure stopped for, if it stopped for lack of something."""
    if name := absent_program(seen):
        return program(name)
    if not (failure := seen.failure):
        return None
    module = missing_module(failure)
    if module and (name := names.of_module(module)):
        is_installed = names.kin(name) in map(names.kin, installed)
        return None if is_installed else package(module, has_repository)
    said = failure.message[:MAX_READ]
    if NO_GPU.search(said) and (device.count or device.kind == "cpu"):
        return gpu(device)
    return _service(said, failure) or _data(said, failure)
