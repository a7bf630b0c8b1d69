"""Source text in which each character remembers the statement of the original script that it came from."""

from collections.abc import Iterable
from dataclasses import dataclass

NEW = 0
"""The origin of a character that we wrote, or that belongs to no statement."""


@dataclass(frozen=True)
class Text:
    characters: str = ""
    origins: tuple[int, ...] = ()

    @classmethod
    def new(cls, characters: str, origin: int = NEW) -> "Text":
        return cls(characters, (origin,) * len(characters))

    def __len__(self) -> int:
        return len(self.characters)

    def __getitem__(self, part: slice) -> "Text":
        return Text(self.characters[part], self.origins[part])

    def reindented(self, old: str, new: str) -> "Text":
        """Change the indentation of every line but the first."""
        parts: list[Text | str] = []
        position = 0
        while (found := self.characters.find(f"\n{old}", position)) >= 0:
            after = found + 1 + len(old)
            is_blank = self.characters[after : after + 1] == "\n"
            parts += [self[position : found + 1], "" if is_blank else new]
            position = after
        return joined([*parts, self[position:]])


def joined(parts: Iterable[Text | str], separator: str = "") -> Text:
    characters: list[str] = []
    origins: list[int] = []
    for number, part in enumerate(parts):
        for piece in (separator, part) if number else (part,):
            text = Text.new(piece) if isinstance(piece, str) else piece
            characters.append(text.characters)
            origins += text.origins
    return Text("".join(characters), tuple(origins))


@dataclass(frozen=True)
class Edit:
    """Puts `text` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: Text | str = ""


def edited(text: Text, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> Text:
    """That part of the text, with the edits made. An edit that lies within an earlier one is left out."""
    parts: list[Text | str] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.start != edit.end, -edit.end)):
        if edit.start >= start:
            parts += [text[start : edit.start], edit.text]
            start = edit.end
    return joined([*parts, text[start:end]])
