"""Root filesystems: a base and its apt packages, each a folder in the store."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from repro_matrix.backends.apptainer.sandbox import HOME, ApptainerBuilder, Sandbox, apptainer
from repro_matrix.backends.apt import apt_versions
from repro_matrix.backends.debian import debian_mirror, download_essential, unpack_essential
from repro_matrix.backends.folders import built_folder
from repro_matrix.backends.layout import ARCHITECTURES, DEFAULT_BASE, SUITE, may_pull
from repro_matrix.backends.template import Template
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.spec.cell import Environment
from repro_matrix.store.folders import delete
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.machine import host_platform
from repro_matrix.system.processes import Completed, run_process
from repro_matrix.system.stamps import stamps

BASE_VARIABLE = "REPRO_APPTAINER_BASE"
BOOTSTRAPPED = "bootstrapped"
"""A file beside a base that was made here, and not pulled."""
# Nothing can be mounted on a path that a writable root lacks.
MOUNT_POINTS = (ApptainerBuilder.scratch, HOME, "/root", "/dev", "/proc", "/sys", "/tmp", "/var/tmp")
MOUNTED_FILES = ("/etc/resolv.conf", "/etc/hosts")
# Most users of a cluster have one id, so no package can give a file away. Debian's fakeroot pretends to.
# This machine's own may be missing, or made for another C library.
UNDER_FAKEROOT = (
    "{ command -v fakeroot-sysv || { apt-get update -q && apt-get install -qy fakeroot; }; } "
    "&& FAKEROOTDONTTRYCHOWN=1 fakeroot-sysv"
)


def own_base() -> str:
    """What the user gave in place of the default base: a file, a folder, or an address for Apptainer."""
    given = os.environ.get(BASE_VARIABLE, "")
    if not given or re.match(r"[a-z-]+:", given):
        return given
    if not os.path.exists(path := os.path.abspath(os.path.expanduser(given))):
        raise ConfigError(f"{BASE_VARIABLE} names {path}, which does not exist. Correct it, or unset it.")
    return path


def base_key(environment: Environment) -> str:
    """A file counts by its size and date, and an address by its text."""
    source = environment.base or own_base()
    is_file = not environment.base and os.path.isfile(source)
    return content_key(host_platform(), source, is_file and stamps([Path(source)]))


def apt_in(root: Path) -> dict[str, str]:
    """The versions of the packages that were asked for."""
    record = root.with_name("apt.json")
    return dict(json.loads(record.read_bytes())) if record.exists() else {}


def origin_of(base: Path) -> str:
    """Where the default base, which is unpacked in this folder, came from."""
    return (
        "made from Debian's packages" if base.with_name(BOOTSTRAPPED).exists() else own_base() or DEFAULT_BASE
    )


class Systems:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._monitor = store.monitor

    def root(self, environment: Environment, extra: Sequence[str] = ()) -> Path:
        key, apt = base_key(environment), sorted({*environment.apt, *extra})
        base = built_folder(self._store, f"base-{key}", partial(self._fetch, environment.base)) / "root"
        if not apt:
            return base
        install = partial(self._install, environment, base, apt)
        return built_folder(self._store, f"system-{content_key(key, apt)}", install) / "root"

    def _fetch(self, name: str | None, folder: Path) -> None:
        root = folder / "root"
        folder.mkdir()
        try:
            self._unpack(f"docker://{name}" if name else own_base() or f"docker://{DEFAULT_BASE}", root)
        except BrokenError as why:
            if name or own_base():
                raise BrokenError(f"the base {name or own_base()} cannot be had: {why}") from why
            self._monitor.note(
                f"{DEFAULT_BASE} is not here ({why}), so a base is made from Debian's packages."
            )
            delete(root)
            self._bootstrap(root)
            (folder / BOOTSTRAPPED).touch()

    def _unpack(self, source: str, root: Path) -> None:
        if source.startswith(("docker:", "oras:", "library:")) and not may_pull():
            raise BrokenError("REPRO_PULL is 'never'")
        with self._monitor.step(f"unpack {source}"), self._store.scratch() as scratch:
            command = [apptainer(), "--silent", "build", "--sandbox", "--fix-perms", "--disable-cache"]
            env = os.environ | {"APPTAINER_TMPDIR": str(scratch)}
            if (done := run_process([*command, str(root), source], self._monitor, env)).status:
                raise BrokenError(done.tail(2))

    def _bootstrap(self, root: Path) -> None:
        try:
            mirror = debian_mirror(self._monitor)
        except BrokenError as error:
            raise BrokenError(
                f"there is no base, and this machine cannot make one. Run `apptainer pull base.sif "
                f"docker://{DEFAULT_BASE}` where a registry answers, and name that file in {BASE_VARIABLE}."
            ) from error
        with self._monitor.step("bootstrap the base"), self._store.scratch() as scratch:
            debs = download_essential(
                mirror, ARCHITECTURES[host_platform()], scratch, self._monitor, "fakeroot"
            )
            archive = unpack_essential(debs, scratch, self._monitor)
            root.mkdir()
            run_process(["tar", "-xf", str(archive), "-C", str(root)], self._monitor).require("unpack a base")
            arguments = {"DEBS": f"{ApptainerBuilder.scratch}/debs", "MIRROR": mirror, "SUITE": SUITE}
            done = self._change(root, Template.read("base"), arguments, debs)
            done.require("install Debian's essential packages")

    def _install(self, environment: Environment, base: Path, apt: Sequence[str], folder: Path) -> None:
        root = folder / "root"
        with self._monitor.step(f"install {' '.join(apt)}"):
            shutil.copytree(base, root, symlinks=True)
            # apt would download as a user of its own, and there is only one user here.
            if (settings := root / "etc/apt/apt.conf.d").is_dir():
                (settings / "repro").write_text('APT::Sandbox::User "root";\n', encoding="utf-8")
            done = self._change(root, Template.read("system"), {"APT": " ".join(apt)})
            if re.search("Unable to locate package|no installation candidate|was not found", done.stderr):
                raise ConfigError(f"{environment.place}: check the names under `apt`. {done.tail(3)}")
            done.require("install the apt packages")
            with self._store.scratch() as scratch:
                found = apt_versions(ApptainerBuilder(Sandbox(root), scratch, self._monitor).run, apt)
            (folder / "apt.json").write_text(json.dumps(found), encoding="utf-8")

    def _change(
        self, root: Path, template: Template, arguments: Mapping[str, str], debs: Sequence[Path] = ()
    ) -> Completed:
        """Run a template's first step, as root or as the user who seems to be. Its others make a user."""
        for name in MOUNT_POINTS:
            (root / name.lstrip("/")).mkdir(parents=True, exist_ok=True)
        for path in (root / name.lstrip("/") for name in MOUNTED_FILES):
            path.unlink(missing_ok=True)  # it may be a link, which would lead out of the root
            path.touch()
        flags, step = ["--writable"], template.commands[0]
        if os.geteuid():
            flags += ["--fakeroot", "--ignore-fakeroot-command"]
            step = f"{UNDER_FAKEROOT} sh -ec {shlex.quote(step)}"
        with self._store.scratch() as scratch:
            builder = ApptainerBuilder(Sandbox(root, flags=flags), scratch, self._monitor)
            builder.put({f"debs/{deb.name}": deb for deb in debs})
            return Template((step,), ()).run(builder, arguments)
