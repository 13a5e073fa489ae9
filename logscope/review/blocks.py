"""What a review is made of. All text in a block is plain: whoever shows it escapes it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar, cast

from logscope.evidence import Evidence
from logscope.review.charts.style import Drawing, Rows

T = TypeVar("T")


class Tone(StrEnum):
    GOOD = "good"
    BAD = "bad"
    UNSURE = "unsure"
    PLAIN = "plain"


class Style(StrEnum):
    """Of a table."""

    PLAIN = "plain"
    CODE = "code"  # its cells are log text
    MATRIX = "matrix"
    RESULT = "result"  # of a query: it scrolls sideways rather than squeeze its columns
    VERDICTS = "verdicts"


class Quiet(NamedTuple):
    """Text that matters less."""

    text: str


class Code(NamedTuple):
    """Something to type."""

    text: str


class Marked(NamedTuple):
    """Highlighted text."""

    text: str


class Private(NamedTuple):
    """A prompt or a response, or a piece of one. Redaction replaces it whole."""

    text: str
    marked: bool = False


class Badge(NamedTuple):
    text: str
    tone: Tone


class Link(NamedTuple):
    """To another view of the dashboard. In a report it leads to that page's heading, if any."""

    text: str
    view: dict[str, str]


Inline = str | Quiet | Code | Marked | Private | Badge | Link | Evidence
Words = Inline | list[Inline]
Cell = Words | int | None
Leaf = str | Private | Evidence


class Answer(NamedTuple):
    """The sentence that a page opens with."""

    words: Words
    tone: Tone = Tone.PLAIN


class Absent(NamedTuple):
    """It opens a page that has no data. A report leaves that page out."""

    text: str
    advice: str  # what to collect


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    words: Words
    quiet: bool = False


class Quote(NamedTuple):
    """Text as it was logged."""

    words: Words


class Card(NamedTuple):
    """A verdict or a finding."""

    badge: Badge
    title: str
    subject: str
    sentences: Sequence[Words]
    quote: Words = ""
    parts: Sequence[tuple[str, Words]] = ()  # by label, such as Evidence and Next


class Table(NamedTuple):
    header: Sequence[Words]
    rows: Sequence[Sequence[Cell]]
    style: Style = Style.PLAIN


class Chart(NamedTuple):
    description: str  # for those who cannot see it
    draw: Drawing
    rows: Rows


class Folded(NamedTuple):
    """Detail that is shown on request. It holds no chart."""

    title: str
    blocks: Sequence[Block]


Block = Answer | Absent | Heading | Paragraph | Quote | Card | Table | Chart | Folded


def place_name(place: Evidence, folder: bool = True) -> str:
    """`monday/decode.log:12`. It does not depend on where the reader stands."""
    return f"{'/'.join(place.path.split('/')[-2 if folder else -1 :])}:{place.line_no}"


def plain(words: Cell) -> str:
    match words:
        case None:
            return ""
        case int():
            return f"{words:,}"
        case str():
            return words
        case list():
            return "".join(map(plain, words))
        case Evidence(note=note):
            return place_name(words) + (f" ({note})" if note else "")
        case _:
            return words.text


def mapped(value: T, change: Callable[[Leaf], Leaf]) -> T:
    """A copy of blocks, or of anything that holds them, with each text changed."""

    def walk(item: Any) -> Any:
        if type(item) is str or isinstance(item, Private | Evidence):
            return change(item)
        if isinstance(item, dict):
            return {key: walk(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return getattr(item, "_make", type(item))(map(walk, item))
        return item

    return cast(T, walk(value))


def joined(items: Sequence[Inline], separator: str = ", ") -> list[Inline]:
    return [piece for item in items for piece in (separator, item)][1:]


def clipped(text: str, most: int) -> str:
    """Cut between words, so that redaction never meets half a name."""
    if len(text) <= most:
        return text
    kept = re.sub(r"[\w./-]{1,200}$", "", text[:most][-200:])
    kept = text[: max(0, most - 200)] + kept
    return f"{kept} … {len(text) - len(kept):,} more characters"


def labelled(rows: Iterable[tuple[str, str]]) -> list[tuple[str, Words]]:
    """The parts of a card. Rows of one label become the lines of one part."""
    by_label: dict[str, list[str]] = {}
    for label, text in rows:
        by_label.setdefault(label, []).append(text)
    return [(label, "\n".join(texts)) for label, texts in by_label.items()]
