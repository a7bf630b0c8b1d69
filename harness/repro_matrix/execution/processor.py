"""On an Arm machine, an environment that has no Arm build runs on an emulated x86-64 processor."""

from contextlib import suppress
from dataclasses import replace

from repro_matrix.errors import ReproError, UnavailableError
from repro_matrix.session import Session
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store


def session_for(session: Session, environment: Environment) -> Session:
    """The session itself, or the one that emulates x86-64 if only that can serve the environment.

    Raises UnavailableError if it would take that one, and the engine cannot emulate.
    """
    return session.once(("processor", environment.id), lambda: _choose(session, environment))


def _refusal(session: Session, environment: Environment) -> UnavailableError | None:
    """Any other error is left to whoever uses the session, which remembers it."""
    try:
        session.contents(environment)
    except ReproError as error:
        return error if isinstance(error, UnavailableError) else None
    return None


def _choose(session: Session, environment: Environment) -> Session:
    may_emulate = False
    with suppress(ReproError):
        session.require_platform()  # which remembers an engine that does not answer
        may_emulate = session.backend.may_emulate_x86()
    if not (may_emulate and (reason := _refusal(session, environment))):
        return session
    try:
        emulating = session.once("x86-64", lambda: _emulating(session))
    except UnavailableError as error:
        raise UnavailableError(f"{reason}, and {error}") from error
    if _refusal(emulating, environment):
        return session
    session.monitor.note(
        f"{environment.id} runs as linux/amd64 on an emulated processor, which is slower: {reason}"
    )
    return emulating


def _emulating(session: Session) -> Session:
    """It holds things in the store for itself, and is closed with `session`."""
    native, store = session.backend, Store(session.store.root, session.monitor)
    backend = type(native)(native.name, store, replace(native.options, as_x86=True))
    emulating = session.store.holds.enter_context(Session(backend, session.locks))
    backend.require_processor()
    return emulating
