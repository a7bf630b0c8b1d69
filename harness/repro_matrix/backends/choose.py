"""Turns `--runtime` into a back end."""

from pkgutil import resolve_name

from repro_matrix.backends import BACKENDS
from repro_matrix.backends.base import Backend, PrepareOptions
from repro_matrix.errors import BrokenError, ConfigError, did_you_mean
from repro_matrix.store.store import Store


def backend_class(name: str) -> type[Backend]:
    if name not in BACKENDS:
        raise ConfigError(f"there is no runtime named '{name}'. {did_you_mean(name, ['auto', *BACKENDS])}")
    found: type[Backend] = resolve_name(BACKENDS[name])
    return found


def open_backend(runtime: str, store: Store, options: PrepareOptions) -> Backend:
    """Someone else's code runs outside a container only if the user names such a runtime."""
    name = runtime
    if runtime == "auto":
        configured = (name for name in BACKENDS if backend_class(name).is_configured())
        name = "host" if options.interpreter else next(configured)
    features = backend_class(name).features
    if options.interpreter and features.installs:
        raise ConfigError(f"--interpreter is for --runtime host, not {name}. Drop one of the two.")
    if not (options.trusted or features.is_container):
        if not features.installs:
            raise ConfigError(f"the {name} runtime installs nothing, and this needs to. Use docker or local.")
        if runtime == "auto":
            raise BrokenError(
                "this is someone else's code, which runs only in a container, and no Docker engine is "
                "configured. Set up Docker, Podman or Apptainer; or, if you trust the code with your files, "
                "pass --runtime local."
            )
        store.monitor.note(f"--runtime {name}: this code can reach your files and the network.")
    elif runtime == "auto" and features.installs and not features.is_container:
        store.monitor.note(
            f"No Docker, Podman or Apptainer was found, so checks run as plain processes (--runtime {name})."
        )
    return backend_class(name)(name, store, options)
