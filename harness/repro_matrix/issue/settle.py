"""Turns a guess into an environment that resolves, giving up as little of the report as it can."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from repro_matrix.errors import ConfigError, ReproError, RequirementError, UnavailableError
from repro_matrix.issue.repairs import debian_package_for
from repro_matrix.issue.text.guess import ANY, Guess
from repro_matrix.packages.lockfile import Lock
from repro_matrix.search.probes import Probe, Prober, ProbeRequest, Trial
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import package_request, python_request

NAME = "reported"
PLACE = "the report"
MAX_ROUNDS = 12


@dataclass(frozen=True)
class Settled:
    environment: Environment
    lock: Lock | None
    trouble: str = ""
    """Why there is no lock."""

    def run(self, prober: Prober, *, afresh: bool = False) -> Trial:
        if self.lock is None:
            return Trial(self.environment, Probe(trouble=self.trouble))
        return prober.probe(ProbeRequest(self.environment, self.lock), afresh=afresh)


def _environment(guess: Guess, versions: Mapping[str, str], forced: Collection[str]) -> Environment:
    return Environment(
        NAME,
        python_request(guess.python or "auto", PLACE),
        packages=tuple(package_request(name, text, PLACE) for name, text in versions.items()),
        as_of=guess.as_of,
        force=tuple(sorted(forced)),
        apt=guess.apt,
        network=guess.network,
        place=PLACE,
        env=guess.env,
        repositories=guess.repositories,
    )


def _without(guess: Guess, packages: Collection[str]) -> Guess | None:
    """The guess with these requirements of its repositories left out. None if that changes nothing."""
    if not guess.repositories or set(packages) <= set(guess.repositories[0].without):
        return None
    project, *siblings = guess.repositories
    without = tuple(sorted({*project.without, *packages}))
    return replace(guess, repositories=(replace(project, without=without), *siblings))


def settle(
    guess: Guess,
    prober: Prober,
    expected: Collection[str] = (),
    fixed: Collection[str] = (),
) -> Settled:
    """`expected` will probably be brought in, which saves a round. Pins that are `fixed` never yield.

    A held version counts only once the needed packages have brought its package in. So a list of a whole
    machine installs nothing that the script does not use.
    """
    versions = {
        **guess.needed,
        **{n: v for n, v in guess.held.items() if n in expected and n not in guess.needed},
    }
    forced: set[str] = set()
    yielded: set[str] = set()
    for _ in range(MAX_ROUNDS):
        environment = _environment(guess, versions, forced)
        try:
            lock = prober.resolve(environment)
        except RequirementError as error:
            trouble = str(error)
            if not (fewer := _without(guess, error.packages)):
                break
            guess = fewer
            continue
        except (ConfigError, UnavailableError) as error:
            trouble = str(error)
            blamed = [name for name, text in versions.items() if name in error.packages and text != ANY]
            if firm := {n for n in blamed if n in guess.firm and versions[n][0].isdigit()} - forced:
                soft = [name for name in blamed if name not in guess.firm and name not in guess.needed]
                if not soft:
                    forced |= firm
                    continue
                blamed = soft
            loose = [name for name in blamed if name not in fixed]
            held = [name for name in loose if name not in guess.needed]
            for name in held:
                del versions[name]
            unsure = [] if held else [name for name in loose if name not in guess.firm][-1:]
            versions |= dict.fromkeys(unsure, ANY)
            if not (held or unsure):
                break
            yielded.update(held)
            forced -= {*held, *unsure}
            continue
        except ReproError as error:
            # A requirement that does not build may not be needed. But a Debian package may make it build.
            trouble, debian = str(error), debian_package_for(str(error))
            if (debian and debian not in guess.apt) or not (
                fewer := _without(guess, error.packages - {*versions})
            ):
                break
            guess = fewer
            continue
        brought = {
            n: v for n, v in guess.held.items() if n in lock.packages and n not in {*versions, *yielded}
        }
        if not brought:
            return Settled(environment, lock)
        versions |= brought
        trouble = "its packages do not settle"
    return Settled(environment, None, trouble)
