"""Builds and installs what plan.json lists: packages from git, a URL or a path, and then the project.

It runs in its own folder, on the environment's Python, which is 3.6 or newer.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

UV = "/build/uv"
PRETEND = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION")
UNDECLARED = ["setuptools", "wheel", "cython"]


def works(*command):
    return subprocess.call([str(word) for word in command]) == 0


def pretend(version):
    """Tell a build that would ask git for its version."""
    for name in PRETEND:
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(PRETEND if version else (), version))


def build_isolated(source, dist, *options):
    return works(UV, "build", "--wheel", "--no-sources", source, "--out-dir", dist, *options)


def build_among(folder, tools, backend="setuptools.build_meta:__legacy__", path=()):
    """Build folder/source where it can import the locked packages, so that it is compiled against them."""
    python = folder / "tools/bin/python"

    def provide(names):
        return not names or works(UV, "pip", "install", "--python", python, "--", *names)

    def call(hook):
        return works(python, "build_hook.py", folder, backend, hook, *path)

    (folder / "dist").mkdir(exist_ok=True)
    return (
        works(UV, "venv", "--clear", "--system-site-packages", folder / "tools")
        and provide(tools)
        and call("get_requires_for_build_wheel")
        and provide(json.loads((folder / "answer.json").read_text()))
        and call("build_wheel")
    )


def install(dist, prefix):
    if not works(UV, "pip", "install", "--no-deps", "--prefix", prefix, *dist.glob("*.whl")):
        sys.exit(f"could not install the wheel in {dist}")


def install_package(file, subdirectory, version, date):
    archive = Path(file).absolute()
    folder = archive.parent
    if archive.suffix == ".whl":
        return install(folder, sys.prefix)
    shutil.unpack_archive(str(archive), str(folder / "unpacked"))
    found = list((folder / "unpacked").iterdir())
    source, dist = folder / "source", folder / "dist"
    source.symlink_to((found[0] if len(found) == 1 else folder / "unpacked") / subdirectory)
    pretend(version)
    if not (
        build_isolated(source.resolve(), dist, "--exclude-newer", date)
        or build_isolated(source.resolve(), dist)
        or build_among(folder, UNDECLARED)
    ):
        sys.exit(f"{folder.name} does not build")
    return install(dist, sys.prefix)


def install_project(step, date, prefix):
    folder = Path(step["folder"]).absolute()
    source, dist = folder / "source", folder / "dist"
    if not step["is_package"]:  # it is imported from a copy of its root
        copy = Path(sys.prefix, "source", step["name"])
        shutil.copytree(str(source), str(copy))
        Path(sysconfig.get_path("purelib"), f"repro-{folder.name}.pth").write_text(f"{copy}\n", "utf-8")
        return
    pretend(step["version"])
    if not (
        ("among" in step and build_among(folder, **step["among"]))
        or build_isolated(source, dist)
        or build_isolated(source, dist, "--exclude-newer", date)
        or build_among(folder, UNDECLARED)
    ):
        sys.exit(f"{step['name']} does not build")
    install(dist, prefix)


def add_built_files(prefix, copy):
    """Tests may import the project from their own copy of it, which lacks what the build added."""
    for site in prefix.glob("lib/*/site-packages"):
        for path in site.glob("*/**/*"):
            name = path.relative_to(site)
            if path.is_file() and (copy / name.parts[0]).is_dir() and not (copy / name).exists():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(str(path), str(copy / name))


def main():
    os.chdir(os.path.dirname(os.path.abspath(__file__)))
    plan, prefix = json.loads(Path("plan.json").read_text("utf-8")), Path("installed").absolute()
    # The archive keeps equal files as hard links, and a build must not write through one.
    subprocess.check_call(["sh", "-c", "mkdir -p repro installed && cp -r repro /build/repro"])
    for package in plan["packages"]:
        install_package(date=plan["date"], **package)
    for step in reversed(plan["projects"]):  # where two have one file, the project's stands
        install_project(step, plan["date"], prefix)
    for copy in plan["copies"]:
        add_built_files(prefix, Path("/build", copy))
    subprocess.check_call(["cp", "-r", f"{prefix}/.", sys.prefix])


if __name__ == "__main__":
    main()
