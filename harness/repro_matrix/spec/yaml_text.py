"""YAML text to plain data. Every scalar stays the string that was typed, so 3.10 is never 3.1."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from repro_matrix.errors import ConfigError
from repro_matrix.spec.limits import MAX_DEPTH
from repro_matrix.spec.text import MAX_BYTES

MAX_CHARACTERS = 100_000
"""In one value."""
MAX_VALUES = 1_000_000
QUOTE_ADVICE = """A value that starts with *, >, !, @, % or ` needs quotes, as in numpy: ">=1.20"."""

Location = tuple[str | int, ...]


@dataclass
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    line: int
    size: int = 1
    height: int = 0
    characters: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value

    def find(self, location: Location) -> tuple[int, str]:
        """The line and dotted path of the deepest part of `location` that was really written."""
        node, path = self, ""
        for step in location:
            if isinstance(node.value, dict) and isinstance(step, str) and step in node.value:
                node, path = node.value[step], f"{path}.{step}"
            elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node, path = node.value[step], f"{path}[{step}]"
        return node.line, path.removeprefix(".")


def parse(text: str, path: Path) -> Node:
    try:
        return _Parser(text, path).document()
    except yaml.MarkedYAMLError as error:
        # The context is where the broken construct began, which is nearer the slip than where it ended.
        mark = error.context_mark if "scanning" in (error.context or "") else error.problem_mark
        line = mark.line if mark else 0
        source = "".join(text.splitlines()[line : line + 1])
        if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, so its limit can come first
            advice = f"Flatten it to {MAX_DEPTH} levels deep."
        elif "\t" in source:
            advice = "Indent with spaces, not tabs."
        elif "\xa0" in "".join(text.splitlines()[max(0, line - 1) : line + 1]):
            advice = "There is a non-breaking space here or just above, as web pages give. Type a plain one."
        elif source.startswith("```"):
            advice = "Remove the Markdown fence."
        elif any(f"{lead}{sign}" in source for lead in " [" for sign in "*>!@%`"):
            advice = QUOTE_ADVICE
        else:
            advice = "Check the indentation, brackets and quotes here and just above."
        raise ConfigError(f"{path}:{line + 1}: not valid YAML: {error.problem}. {advice}") from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}:{line}: holds a control character. Remove it.") from error


class _Parser:
    def __init__(self, text: str, path: Path) -> None:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        self._events: Iterator[Any] = yaml.parse(text, loader)
        self._path = path
        self._anchors: dict[str, Node] = {}
        self._begun: set[str | None] = set()

    def _error(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self._path}:{line}: {message}")

    def document(self) -> Node:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        nodes = (self._node(next(self._events), 0) for _ in starts)
        documents = list(islice((node for node in nodes if node.value is not None), 2))
        if len(documents) > 1:
            raise self._error(documents[1].line, "a second YAML document starts here. Remove the '---'.")
        return documents[0] if documents else Node({}, 1)

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        target = self._anchors.get(str(event.anchor)) if isinstance(event, yaml.AliasEvent) else None
        if depth + (target.height if target else 0) > MAX_DEPTH:
            raise self._error(line, f"nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if isinstance(event, yaml.AliasEvent):
            if target is None and event.anchor in self._begun:
                raise self._error(line, f"*{event.anchor} is inside the value that it names. Write it out.")
            if target is None:
                raise self._error(line, f"*{event.anchor} refers to no anchor. {QUOTE_ADVICE}")
            return replace(target, line=line)
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise self._error(line, f"'{event.tag}' reads as a YAML tag. {QUOTE_ADVICE}")
        if isinstance(event, yaml.ScalarEvent):
            null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
            if event.style == ">" and not event.value:  # an unquoted `>2` is an empty block of text
                raise self._error(line, f"this value reads as empty. {QUOTE_ADVICE}")
            if len(event.value) > MAX_CHARACTERS:
                raise self._error(line, f"this value has over {MAX_CHARACTERS:,} characters. Shorten it.")
            node = Node(None if null else event.value, line, characters=len(event.value))
        else:
            self._begun.add(event.anchor)
            node = self._collection(line, depth, is_list=isinstance(event, yaml.SequenceStartEvent))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, line: int, depth: int, *, is_list: bool) -> Node:
        node, items = Node(None, line, height=1), []
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            items.append(item := self._node(event, depth + 1))
            node.size += item.size
            node.characters += item.characters
            node.height = max(node.height, item.height + 1)
            if node.size > MAX_VALUES or node.characters > MAX_BYTES:
                passed = f"{MAX_VALUES:,} values" if node.size > MAX_VALUES else f"{MAX_BYTES >> 20} MiB"
                raise self._error(line, f"expands to more than {passed}. Shorten it, or use fewer aliases.")
        node.value = items if is_list else self._mapping(items)
        return node

    def _mapping(self, items: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        sources: list[dict[str, Node]] = []
        for key, item in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.value, str):
                advice = "A value such as ${NAME} needs quotes inside brackets."
                raise self._error(key.line, f"a key must be plain text. {advice}")
            if key.value == "<<":
                for source in item.value if isinstance(item.value, list) else [item]:
                    if not isinstance(source.value, dict):
                        raise self._error(key.line, "'<<' merges mappings only, as in <<: *defaults.")
                    sources.append(source.value)
            elif key.value in own:
                first = own[key.value].line
                raise self._error(key.line, f"duplicate key '{key.value}' (first on line {first}). Keep one.")
            else:
                own[key.value] = replace(item, line=key.line)
        return {key: item for source in (*reversed(sources), own) for key, item in source.items()}
