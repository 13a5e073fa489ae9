"""What a detector finds, and how one is declared."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from logscope_parsers.responses.response import Response

if TYPE_CHECKING:
    from logscope_parsers.responses.detectors.scanning import Bytes

_LEAD, _SHOWN = 30, 60  # the characters quoted ahead of the damage, and of it
_WORDS = re.compile(r"[^\W\d_]{2,}")
_TAGS = re.compile(r"</?\w+ ?/?>")
_LITERALS = frozenset({"true", "false", "null", "none", "nan", "na", "undefined"})
FUNCTION_WORDS = frozenset({"the", "and", "that", "with", "are", "from", "this", "which", "they"})


def words(unit: str) -> set[str]:
    """Those of a repeated unit that are language, rather than markup or a program's values."""
    # It may start within a word or a tag, so it is first turned to start between them.
    turn = found.start() if (found := re.search("<", unit) or re.search(r"\W", unit)) else 0
    return set(_WORDS.findall(_TAGS.sub("", unit[turn:] + unit[:turn]).lower())) - _LITERALS


class Passage(NamedTuple):
    """A response's text, its reasoning, or the arguments of one of its tool calls."""

    owner: int  # the response's place in the batch
    part: str
    text: str

    def damage(self, reason: str, start: int = 0, end: int | None = None) -> "Damage":
        return Damage(self, reason, start, len(self.text) if end is None else end)

    def is_code(self, position: int) -> bool:
        """Whether that place lies between backticks."""
        line_start = self.text.rfind("\n", 0, position) + 1
        inline = self.text.count("`", line_start, position) % 2
        return bool(inline or self.text.count("```", 0, position) % 2)


class Damage(NamedTuple):
    passage: Passage
    reason: str
    start: int
    end: int

    @property
    def quote(self) -> str:
        text, low, high = self.passage.text, max(0, self.start - _LEAD), self.start + _SHOWN
        return "..." * (low > 0) + text[low:high] + "..." * (high < len(text))


class Batch:
    """Responses judged together, so that native code can pick the few that Python must read."""

    def __init__(self, responses: Sequence[Response]) -> None:
        self.responses = responses
        self.passages = [
            Passage(at, part, text)
            for at, response in enumerate(responses)
            if not response.error
            for part, text in response.passages()
        ]

    @cached_property
    def texts(self) -> pl.Series:
        return pl.Series([passage.text for passage in self.passages], dtype=pl.String)

    @cached_property
    def encoded(self) -> "Bytes":
        from logscope_parsers.responses.detectors.scanning import Bytes  # a log needs no numpy

        return Bytes(self.texts)

    def matching(self, pattern: str) -> list[Passage]:
        """The passages in which a polars regex is found."""
        return [self.passages[at] for at in self.texts.str.contains(pattern).arg_true()]

    def is_cut(self, passage: Passage) -> bool:
        return self.responses[passage.owner].cut


class Detector(NamedTuple):
    name: str
    find: Callable[[Batch], Iterable[Damage | None]]
    # A response that gives the known answer was asked to look as it does.
    yields_to_known_answer: bool = True
