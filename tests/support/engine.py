"""Looks at the engine from outside, through the docker command."""

import json
import socket
import subprocess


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
    ids = docker("images", "--quiet", "--filter", "label=repro-matrix.kind=environment").split()
    return [i for i in ids if package in json.loads(inspect(i)["Config"]["Labels"]["repro-matrix.packages"])]
