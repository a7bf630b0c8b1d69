"""Looks at the engine from outside, with none of our code."""

import json
import socket
import subprocess
from contextlib import closing

from docker import from_env


def docker(*arguments, **options):
    """Nothing run this way needs a network, and an engine need not have a bridge."""
    if arguments[0] in ("run", "build") and "--network" not in arguments:
        arguments = (arguments[0], "--network=none", *arguments[1:])
    return subprocess.run(
        ["docker", *arguments], check=True, capture_output=True, text=True, **options
    ).stdout


def inspect(image):
    return json.loads(docker("image", "inspect", image))[0]


def containers_of(process):
    owner = f"label=repro-matrix.owner={socket.gethostname()}:{process.pid}"
    return docker("ps", "--all", "--quiet", "--filter", owner).split()


def images_holding(package):
    """From one listing: another worker may remove an image before it could be inspected."""
    with closing(from_env()) as client:
        listed = client.api.images(filters={"label": "repro-matrix.kind=environment"})
    return [each["Id"] for each in listed if package in json.loads(each["Labels"]["repro-matrix.packages"])]


def default_base():
    """Pulled or bootstrapped by the first build. No test removes it."""
    filters = ("-f=reference=debian:bookworm-slim", "-f=reference=repro-matrix/base:bookworm")
    return docker("images", "--format={{.Repository}}:{{.Tag}}", *filters).split()[0]
