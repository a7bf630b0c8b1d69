"""The worker for candidates of `repro shrink`. It imports their packages once, and forks for each."""

import contextlib
import importlib
import os

from . import script
from .channel import Channel
from .template import Template
from .watch import Watch


def main(read_fd: str, write_fd: str, *control: str) -> None:
    """Without `control`, it runs one candidate itself."""
    channel = Channel(read_fd, write_fd)
    path = os.path.abspath(channel.task["file"])
    os.remove(path)
    if control:
        template = Template(channel, *control)
        for name in channel.task["preload"]:
            with contextlib.suppress(Exception, SystemExit):  # a candidate that needs it will say so
                importlib.import_module(name)
        channel.send("preloaded", task=channel.task)
        if template.serve() is None:
            return
    order = channel.send("order")
    with open(path, "wb") as file:
        file.write(order["source"].encode("utf-8"))
    Watch(order["watch_record"], order["literals"]).start()
    descriptors = [os.dup(int(descriptor)) for descriptor in (read_fd, write_fd)]
    script.main(*map(str, descriptors))
