"""A pip requirements file."""

import re
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.spec.request import Request, line_request
from repro_matrix.spec.yaml_text import read_text


def read_requirements(path: Path, including: tuple[Path, ...] = ()) -> list[Request]:
    if path.resolve() in including:
        raise ConfigError(f"{path}: includes itself through -r. Remove one of the -r lines.")
    requests: list[Request] = []
    held = ""
    for number, physical in enumerate([*read_text(path).splitlines(), ""], 1):
        held += re.sub(r"(^|\s)#.*", "", physical).rstrip()
        if held.endswith("\\"):
            held = held[:-1]
            continue
        line, held = re.sub(r"\s--hash[= ]\S+", "", held).strip(), ""
        place = f"{path}:{number}"
        if nested := re.fullmatch(r"(?:-r|--requirement)[= ]*(.+)", line):
            requests += read_requirements(path.parent / nested[1], (*including, path.resolve()))
        elif re.match(r"-i|--(extra-)?index-url", line):
            raise ConfigError(f"{place}: move this index to the environment's `index` list.")
        elif line:
            requests.append(line_request(line, place))
    return requests
