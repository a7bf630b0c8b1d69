"""Whether a candidate fails in the same way as the original: with the same words, place and values."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from repro_matrix.results import emulation, likeness
from repro_matrix.results.matchers import SameFailure
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.output import MISSING
from repro_matrix.search.criterion import Criterion
from repro_matrix.search.probes import Probe
from repro_matrix.search.shrink.claims import claims, deciding, examined, is_absence
from repro_matrix.search.shrink.dependencies import Reach, needed_by
from repro_matrix.search.shrink.place import Place, place_of
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.values import Watched, watching
from repro_matrix.search.steps import Outcome
from repro_matrix.spec.case import Case

NATIVE_WORDS = re.compile(r"what\(\)|[Aa]ssert|Check failed|free\(\)|alloc|corrupt|panicked|terminate called")


def _words(failure: Failure) -> str:
    """What it says, less all that an edit or another process may change."""
    if failure.kind == "signal":  # its message is the end of the output, which may be the script's own
        said = next(filter(NATIVE_WORDS.search, reversed(failure.message.splitlines())), "")
    elif failure.kind in ("exception", "warning"):
        said = likeness.headline(failure.message)[:1000]
    else:
        return ""
    said = emulation.INCIDENTAL.sub("", likeness.INCIDENTAL.sub("", said))
    return re.sub(r"\bline \d+", "", said)


@dataclass(frozen=True)
class VeryFailure:
    """Stricter than `SameFailure`: the releases are the same, so the class and the words must be too."""

    example: Failure
    keeps_words: bool = True
    keeps_numbers: bool = True

    def matches(self, seen: Observation) -> bool:
        ours, theirs = self.example, seen.failure
        if ours.kind == "exception":  # an assertion is known by its place, since its text may be edited
            ours = replace(ours, assertion=None, asserted_at=None)
        if not (theirs and ours.type == theirs.type):
            return False
        if not SameFailure(ours).matches(replace(seen, later_failures=())):
            return False
        if self.keeps_numbers:
            return _words(ours) == _words(theirs)
        return not self.keeps_words or likeness.repeats(_words(ours), _words(theirs))


@dataclass(frozen=True)
class Sameness:
    case: Case
    path: str
    """The script's, within the case."""
    matcher: VeryFailure
    place: Place
    within: frozenset[int]
    """The origins of the statements that the innermost frame may be at."""
    claimed: frozenset[int] = frozenset()
    """The origins of the statements that declare the failure. All that they depend on is kept."""
    is_absence: bool = False
    """Whether `claimed` is only a line that misses a key or the like. That is given up for a long script."""
    deciding: frozenset[int] = frozenset()
    """The origins of the statements whose values are compared."""
    reach: Reach = Reach.CHANGES
    values: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By an expression's key and a field of its description."""
    compares_library: bool = True
    printed: str = ""

    @classmethod
    def like(cls, case: Case, path: str, script: Script, seen: Observation) -> "Sameness":
        """From one failure of the original. `agreeing` then relaxes what varies from run to run."""
        assert seen.failure
        failure, place = seen.failure, place_of(script, path, seen)
        wanders = failure.type == "RecursionError"
        found = cls(case, path, VeryFailure(failure), place, place.all if wanders else place.innermost)
        found = replace(
            found, compares_library=not wanders and failure.kind != "timeout", printed=seen.printed
        )
        claimed = claims(script, failure, place)
        if not claimed and is_absence(failure):
            return replace(found, claimed=place.innermost, is_absence=True)
        found = replace(found, claimed=_origins(script, claimed))
        if failure.kind == "timeout":
            return replace(found, reach=Reach.MENTIONS)
        if failure.kind == "output":
            return found
        return replace(found, deciding=_origins(script, deciding(script, claimed, found.kept(script))))

    @property
    def failure(self) -> Failure:
        return self.matcher.example

    def spinning_in(self, script: Script, loop: ast.stmt) -> "Sameness":
        """For a hang that is a loop which never ends. The whole loop is the claim."""
        inside = _origins(script, [node for node in ast.walk(loop) if isinstance(node, ast.stmt)])
        return replace(self, within=inside, claimed=inside, place=replace(self.place, statements=()))

    def agreeing(self, script: Script, runs: Sequence[tuple[Observation, Watched]]) -> "Sameness":
        """Ask only for what these further failures of the original have in common with the first."""
        found = self
        for seen, _ in runs:
            if not found.matcher.matches(seen):
                looser = replace(found.matcher, keeps_numbers=False)
                found = replace(found, matcher=replace(looser, keeps_words=looser.matches(seen)))
            if place_of(script, self.path, seen).beyond != self.place.beyond:
                found = replace(found, compares_library=False)
        described = [
            {(key, name): text for key, value in watched.items() for name, text in value.items()}
            for _, watched in runs
        ]
        steady = {
            key: text for key, text in described[0].items() if all(d.get(key) == text for d in described)
        }
        return replace(found, values=steady, reach=self.reach if steady == described[0] else Reach.MENTIONS)

    def source(self, script: Script) -> str:
        """What to run for a candidate."""
        return watching(script, examined(script, self.deciding)) if self.deciding else script.source

    def failing(self, script: Script) -> set[ast.stmt]:
        """The statements that the failure passes through."""
        return set(script.made_from(self.place.all or self.within))

    def kept(self, script: Script) -> set[ast.stmt]:
        """The statements that a claim depends on. Only an edit that keeps their meaning may touch them."""
        if not self.claimed:
            return set()
        start = [*script.made_from(self.claimed), *self.failing(script)]
        unread = [node for each in script.masked for node in ast.walk(each)]  # what they bind is not known
        start += [node for node in unread if isinstance(node, ast.stmt)]
        if self.failure.kind in ("exit", "output") or not self.place.statements:
            return needed_by(script, start, self.reach, with_callers=True)
        return needed_by(script, start, self.reach)

    def resembles(self, seen: Observation) -> bool:
        """Whether it may be the failure, in one of the forms that it takes from run to run."""
        return replace(self.matcher, keeps_words=False, keeps_numbers=False).matches(seen)

    def _is_at_the_place(self, script: Script, seen: Observation) -> bool:
        place = place_of(script, self.path, seen)
        if self.within and not self.place.statements:  # anywhere in an endless loop, or in what that calls
            return bool(place.all & self.within)
        if self.compares_library and place.beyond != self.place.beyond:
            return False
        if not self.within:
            return not place.statements
        return bool(place.innermost & self.within) and all(each & self.place.all for each in place.statements)

    def _prints_alike(self, seen: Observation) -> bool:
        if self.failure.kind != "output":
            return True
        if self.failure.type == MISSING:  # which an empty script would show too
            return seen.printed == self.printed
        return set(seen.printed.splitlines()) <= set(self.printed.splitlines())

    def shown_by(self, script: Script, seen: Observation, watched: Watched | None = None) -> bool:
        """`watched` is None for a run of the plain script, which reports no values."""
        judgement = Criterion(self.case, seen.check, self.matcher).judge(Probe([[seen]]))
        if judgement.outcome is not Outcome.BAD:
            return False
        has_values = watched is None or all(
            watched.get(key, {}).get(name) == text for (key, name), text in self.values.items()
        )
        return has_values and self._prints_alike(seen) and self._is_at_the_place(script, seen)


def _origins(script: Script, statements: Sequence[ast.stmt]) -> frozenset[int]:
    return frozenset(origin for statement in statements for origin in script.origins(statement))
