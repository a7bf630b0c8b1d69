"""The worker for candidates of `repro shrink`. It imports their packages once, and forks for each."""

import contextlib
import gc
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
        if hasattr(gc, "freeze"):
            gc.freeze()  # or each fork's first collection would copy every page
        channel.send("preloaded", task=channel.task)
        if template.serve() is None:
            return
    order = channel.send("order")
    with open(path, "wb") as file:
        file.write(order["source"].encode("utf-8"))
    watch = Watch(order["watch_record"], order["literals"])
    watch.start()
    descriptors = [os.dup(int(descriptor)) for descriptor in (read_fd, write_fd)]
    try:
        script.main(*map(str, descriptors))
    except SystemExit as leaving:
        if not (order["skips_shutdown"] and isinstance(leaving.code, int)):
            raise
        watch.note_last()
        os._exit(leaving.code)
    if order["skips_shutdown"]:
        watch.note_last()
        os._exit(0)
