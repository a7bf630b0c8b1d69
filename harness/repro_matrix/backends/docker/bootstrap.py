"""Makes a Debian base image where no registry answers."""

from repro_matrix.backends.debian import debian_mirror, download_essential, unpack_essential
from repro_matrix.backends.docker.builder import docker_builder
from repro_matrix.backends.docker.engine import KIND_LABEL, Engine
from repro_matrix.backends.docker.images import Image, Images
from repro_matrix.backends.layout import ARCHITECTURES, SUITE
from repro_matrix.backends.template import Template
from repro_matrix.store.store import Store
from repro_matrix.system.machine import Platform


def bootstrap(engine: Engine, store: Store, platform: Platform, tag: str) -> Image:
    images, template, unpacked = Images(engine), Template.read("base"), f"{tag}-unpacked"
    mirror = debian_mirror(store.monitor)
    with store.scratch() as scratch:
        debs = download_essential(mirror, ARCHITECTURES[platform], scratch, store.monitor)
        with unpack_essential(debs, scratch, store.monitor).open("rb") as root:
            try:
                images.import_root(root, unpacked, platform)
                with docker_builder(engine, unpacked) as builder:
                    builder.put({f"debs/{deb.name}": deb for deb in debs})
                    arguments = {"DEBS": f"{builder.scratch}/debs", "MIRROR": mirror, "SUITE": SUITE}
                    template.run(builder, arguments).require("install Debian's essential packages")
                    return images.commit(builder.container, tag, template.settings, {KIND_LABEL: "base"})
            finally:
                images.remove(unpacked)
