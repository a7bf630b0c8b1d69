"""Tries edits, the largest first, and keeps each one after which the script still fails in the same way."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from repro_matrix.search.shrink import inlining, names, values
from repro_matrix.search.shrink.dependencies import Reach, needed_by
from repro_matrix.search.shrink.expressions import fewer_imports, simplifications
from repro_matrix.search.shrink.inlining import Change
from repro_matrix.search.shrink.layout import SHORT
from repro_matrix.search.shrink.removal import without, without_unused
from repro_matrix.search.shrink.sameness import Sameness
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import IMPORTS, LOOPS, blocks, called_name, own_nodes
from repro_matrix.search.shrink.unwrapping import heads, is_main_guard, unwrappings

SEEDING = re.compile(r"(?i)seed|default_rng|RandomState")


class Judge(Protocol):
    def fails(self, script: Script, *, every_time: bool) -> bool:
        """Whether it fails in the same way: once, or in each of several runs."""

    def watch(self, source: str) -> values.Watched: ...


def _is_seeding(statement: ast.stmt) -> bool:
    is_simple = isinstance(statement, ast.Expr | ast.Assign)
    return is_simple and any(SEEDING.search(called_name(node)) for node in own_nodes(statement))


def _is_long(script: Script) -> bool:
    """Whether it would be, without its comments, its seeds and the imports that it does not use."""
    read = {name for statement in script.statements for name in names.reads(statement)}
    unused = [each for each in script.tree.body if isinstance(each, IMPORTS) and not names.binds(each) & read]
    seeds = [each for each in script.statements if isinstance(each, ast.Expr) and _is_seeding(each)]
    lines = (without(script, [*unused, *seeds]) or script).source.split("\n")
    return sum(line.strip()[:1] not in ("", "#") for line in lines) >= SHORT


class Reducer:
    def __init__(self, sameness: Sameness, judge: Judge, keep: Callable[[Script], None]) -> None:
        """`keep` is given each script that is smaller than the last."""
        self._sameness, self._judge, self._keep = sameness, judge, keep
        self._is_finishing = False
        self._refused: set[str] = set()

    def reduce(self, script: Script) -> Script:
        """Leaves the imports and the seeds. Without them, one forked run proves too little."""
        self._is_finishing = False
        for reach in (Reach.BINDINGS, Reach.CHANGES):
            if failing := self._sameness.failing(script):
                needed = needed_by(script, failing, reach)
                unneeded = [each for each in self._removable(script) if each not in needed]
                script = self._accepted(script, without(script, unneeded)) or script
        loops = [each for each in self._removable(script) if isinstance(each, LOOPS)]
        script = self._remove(script, loops, descend=False)  # they take most of each run's time
        return self._until_unchanged(script)

    def finish(self, script: Script) -> Script:
        """Also tries the imports and the seeds, and runs each candidate several times."""
        self._is_finishing = True
        return self._until_unchanged(script)

    def _until_unchanged(self, script: Script) -> Script:
        while True:
            start = script
            script = self._remove(script, script.tree.body)
            for changes in (self._unwrappings, self._inlinings):
                script = self._try_each(script, changes)
            script = self._with_settings(script)
            if script is start:
                script = self._try_each(script, self._simplifications)
            if script is start and not self._is_finishing:
                if self._sameness.is_absence and self._sameness.claimed and _is_long(script):
                    self._sameness = replace(self._sameness, claimed=frozenset())
                    continue
                script = self._with_values(script)
            if script is start:
                return script

    def _accepted(self, script: Script, candidate: Script | None) -> Script | None:
        if candidate is None or candidate.size >= script.size or candidate.source in self._refused:
            return None
        if candidate.undefined - script.undefined:
            return None
        if not self._judge.fails(candidate, every_time=self._is_finishing):
            self._refused.add(candidate.source)
            return None
        self._keep(candidate)
        return candidate

    def _removable(self, script: Script) -> list[ast.stmt]:
        kept = self._sameness.kept(script)
        if self._sameness.failure.kind == "output":  # what is printed is compared, so a print may go
            kept = {each for each in kept if not names.is_output(each)}
        failing = self._sameness.failing(script)
        kept |= {*failing, *(above for each in failing for above in script.ancestors(each))}
        if not self._is_finishing:
            kept |= {each for each in script.tree.body if isinstance(each, IMPORTS)}
            kept |= set(filter(_is_seeding, script.statements))
        return [each for each in script.statements if each not in kept]

    def _remove(self, script: Script, statements: Sequence[ast.stmt], *, descend: bool = True) -> Script:
        """Remove all that can go, by halves. The later half is first, so that uses go before definitions."""
        best, removable = script, set(self._removable(script))
        removed: list[ast.stmt] = []
        waiting = [list(statements)]
        while waiting:
            group = waiting.pop()
            chosen = [each for each in group if each in removable]
            if chosen and (smaller := self._accepted(best, without(script, {*removed, *chosen}))):
                best, removed = smaller, [*removed, *chosen]
                group = [each for each in group if each not in chosen]
            if len(group) > 1:
                waiting += [group[: len(group) // 2], group[len(group) // 2 :]]
            elif group and descend:
                waiting += blocks(group[0])
        return best

    def _try_each(self, script: Script, changes: Callable[[Script], Iterable[Change]]) -> Script:
        """After each success the changes are worked out anew, and none is tried a second time."""
        tried = set()
        while True:
            for change in changes(script):
                key = tuple((script.text[edit.start : edit.end], edit.text) for edit in change)
                if key not in tried:
                    tried.add(key)
                    if smaller := self._accepted(script, script.with_edits(change)):
                        script = smaller
                        break
            else:
                return script

    def _unwrappings(self, script: Script) -> Iterator[Change]:
        kept, failing = self._sameness.kept(script), self._sameness.failing(script)
        for statement in script.statements:
            if statement in script.masked:
                continue
            # A claim's `if`, `try` or `with` may be all that makes it true.
            is_loop = isinstance(statement, LOOPS) and not script.origins(statement) & self._sameness.claimed
            if statement not in kept or is_loop or is_main_guard(statement):
                yield from ([edit] for edit in unwrappings(script, statement))
            if statement not in kept and statement in failing:
                yield from ([edit] for edit in heads(script, statement))

    def _inlinings(self, script: Script) -> Iterator[Change]:
        yield from inlining.fewer_parameters(script)
        yield from inlining.inlined_calls(script)
        yield from inlining.inlined_items(script)
        yield from inlining.inlined_names(script, self._sameness.claimed)

    def _simplifications(self, script: Script) -> Iterator[Change]:
        kept = self._sameness.kept(script)
        for statement in reversed(script.statements):
            if self._is_finishing:
                yield from ([edit] for edit in fewer_imports(script, statement))
            if statement not in kept and not _is_seeding(statement):
                yield from ([edit] for edit in simplifications(script, statement))

    def _watch(self, script: Script, nodes: Sequence[ast.expr]) -> values.Watched:
        keyed = {values.key_of(script, node): node for node in nodes}
        return self._judge.watch(values.watching(script, keyed)) if keyed else {}

    def _with_settings(self, script: Script) -> Script:
        """Write out the settings that it looks up, so that their parser or table can go."""
        watched = self._watch(script, values.settings(script))

        def changes(current: Script) -> Iterator[Change]:
            edits = [
                edit for node in values.settings(current) for edit in values.literals(current, node, watched)
            ]
            yield edits
            yield from ([edit] for edit in edits)

        return self._try_each(script, changes) if watched else script

    def _with_values(self, script: Script) -> Script:
        """Write a value in place of its computation. That may be the cause, so a short script keeps it."""
        own = {each.name for each in script.statements if isinstance(each, ast.ClassDef)}
        if self._sameness.claimed or not (own or _is_long(script)):
            return script
        watched = self._watch(script, values.replaceable(script))

        def candidates(current: Script) -> Iterator[Script]:
            """The earliest first, so that the steps which lead up to the failure are the last to go."""
            is_long = _is_long(current)
            for node in values.replaceable(current):
                value = watched.get(values.key_of(current, node), {})
                for edit in values.literals(current, node, watched):
                    candidate = current.with_edits([edit]) if is_long or value.get("class") in own else None
                    candidate = candidate and without_unused(candidate)
                    if candidate and (
                        value.keys() <= {"literal", "class"} or candidate.size[:2] < current.size[:2]
                    ):
                        yield candidate

        while smaller := next((each for each in candidates(script) if self._accepted(script, each)), None):
            script = self._remove(smaller, smaller.tree.body)
        return script
