"""Carries out a template from dockerfiles/ in a builder container.

The engine's own builder would pull implicitly, cannot be stopped cleanly, and is deprecated in the one
form that the SDK speaks. The templates use only ARG, FROM, RUN and settings, and `docker build` takes them.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from repro_matrix.backends.layout import FOLDER
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.network import certificates, proxies
from repro_matrix.system.processes import Completed


@dataclass(frozen=True)
class Template:
    commands: tuple[str, ...]
    settings: tuple[str, ...]

    @classmethod
    def read(cls, name: str) -> "Template":
        text = (FOLDER / f"{name}.Dockerfile").read_text(encoding="utf-8")
        lines = re.sub(r"\\\n", "", re.sub(r"(?m)^#.*\n", "", text)).splitlines()
        return cls(
            tuple(line.removeprefix("RUN ") for line in lines if line.startswith("RUN ")),
            tuple(line for line in lines if line.startswith(("ENV ", "USER ", "WORKDIR ", "CMD "))),
        )

    def run(self, builder: Builder, arguments: Mapping[str, str]) -> Completed:
        apt_settings = f'Acquire::https::CaInfo "{builder.scratch}/ca.pem";'
        builder.put({"ca.pem": certificates(), "apt.conf": apt_settings.encode()})
        env = proxies() | {"APT_CONFIG": f"{builder.scratch}/apt.conf", "TMPDIR": "/tmp", **arguments}
        return builder.run(
            ["/bin/sh", "-ec", " && ".join(f"( {command} )" for command in self.commands)], env
        )
