"""The blocks that all output is made of. Their text is plain, and each back end escapes it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from itertools import groupby
from typing import Any, NamedTuple, TypeVar, cast

from logscope.evidence import Evidence
from logscope.prose import Code, Command, Prose

T = TypeVar("T")
Rows = list[dict[str, Any]]
Drawing = Callable[[Rows], Any]  # it makes an Altair chart


class Tone(StrEnum):
    GOOD = "good"
    BAD = "bad"
    UNSURE = "unsure"
    PLAIN = "plain"


class Style(StrEnum):
    """The look of a table in HTML."""

    PLAIN = "plain"
    CODE = "code"  # its cells are log text
    MATRIX = "matrix"
    GRID = "grid"  # of small coloured cells
    RESULT = "result"  # of a query: it scrolls sideways rather than squeeze its columns
    VERDICTS = "verdicts"


class Quiet(NamedTuple):
    """Text that matters less."""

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
    """A link to a view of the dashboard. In a report it leads to that page's heading, if any."""

    text: str
    view: dict[str, str]
    tone: Tone | None = None  # with one, the link is a coloured cell
    hint: str = ""  # shown under the pointer


class LeftOut(NamedTuple):
    """The items that a cut list lacks. Each back end adds how to get them."""

    number: int
    noun: str
    plural: str  # it also names the list, in the dashboard's address
    shown: int
    was_asked_for: bool  # the reader has asked for all, and they are too many

    @property
    def text(self) -> str:
        items = f"{self.noun} is" if self.number == 1 else f"{self.plural} are"
        return f"{self.number:,} {'more ' * bool(self.shown)}{items} left out."


Inline = str | Quiet | Code | Command | Marked | Private | Badge | Link | LeftOut | Evidence
Words = Inline | list[Inline]
Cell = Words | int | None
Field = tuple[str, Words]  # a label, such as Evidence or Next, and its text
Leaf = str | Private | Evidence


class Answer(NamedTuple):
    """The sentence that a page or a command opens with."""

    words: Words
    tone: Tone = Tone.PLAIN


class Absent(NamedTuple):
    """The answer where there is no data. A report leaves such a page out."""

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


class Fields(NamedTuple):
    """Labelled lines. A label that repeats is written once, and an empty line is left out."""

    rows: Sequence[Field]


class Card(NamedTuple):
    """A verdict, a finding, a hang or a race."""

    badge: Badge
    title: str
    subject: str
    sentences: Sequence[Words]
    quote: Words = ""
    fields: Sequence[Field] = ()
    run: str | None = None  # a terminal gives paths relative to this run's folder

    @property
    def body(self) -> list[Block]:
        quote = [Quote(self.quote)] if self.quote else []
        return [*quote, *map(Paragraph, self.sentences), Fields(self.fields)]


class Table(NamedTuple):
    header: Sequence[Words]
    rows: Sequence[Sequence[Cell]]
    style: Style = Style.PLAIN
    right: Sequence[int] = ()  # columns of amounts that are given as text, such as `42 ms`

    @property
    def flush_right(self) -> set[int]:
        whole = {at for row in self.rows for at, cell in enumerate(row) if type(cell) is int}
        return {*whole, *self.right}


class Chart(NamedTuple):
    description: str  # for those who cannot see it
    draw: Drawing
    rows: Rows


class Folded(NamedTuple):
    """Detail that is shown on request. It holds no chart."""

    title: str
    blocks: Sequence[Block]
    is_open: bool = False


Block = Answer | Absent | Heading | Paragraph | Quote | Fields | Card | Table | Chart | Folded


def place_name(place: Evidence, folder: bool = True) -> str:
    """`monday/decode.log:12`. It does not depend on where the reader stands."""
    return f"{'/'.join(place.path.split('/')[-2 if folder else -1 :])}:{place.line_no}"


def inlines(words: Cell) -> list[Inline]:
    """The pieces of a text in order, with each `Prose` taken apart."""
    match words:
        case None | int():
            return [plain(words)]
        case list():
            return [piece for inner in words for piece in inlines(inner)]
        case Prose():
            pieces: list[Inline] = []
            for is_text, parts in groupby(words.parts, lambda part: isinstance(part, str)):
                run = list(parts)
                pieces += ["".join(map(str, run))] if is_text else run
            return pieces
        case _:
            return [words]


def plain(words: Cell) -> str:
    match words:
        case None:
            return ""
        case int():
            return f"{words:,}"
        case str() | Code() | Command():
            return str(words)
        case list():
            return "".join(map(plain, words))
        case LeftOut():
            return f"{words.text} --all lists them."
        case Evidence(note=note):
            return place_name(words) + (f" ({note})" if note else "")
        case _:
            return words.text


def mapped(value: T, change: Callable[[Leaf], Leaf]) -> T:
    """A copy of blocks, or of anything that holds them, with each text changed."""

    def walk(item: Any) -> Any:
        if type(item) is str or isinstance(item, Private | Evidence):
            return change(item)
        if isinstance(item, Prose):
            return Prose(*map(walk, inlines(item)))
        if isinstance(item, dict):
            return {key: walk(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return getattr(item, "_make", type(item))(map(walk, item))
        return item

    return cast(T, walk(value))


def cited(blocks: Iterable[Block]) -> list[Evidence]:
    """Every place that the blocks cite, in order."""
    leaves: list[Leaf] = []

    def note(leaf: Leaf) -> Leaf:
        leaves.append(leaf)
        return leaf

    mapped([block for block in blocks if not isinstance(block, Chart)], note)
    return [leaf for leaf in leaves if isinstance(leaf, Evidence)]


def joined(items: Sequence[Inline], separator: str = ", ") -> list[Inline]:
    return [piece for item in items for piece in (separator, item)][1:]


def clipped(text: str, most: int) -> str:
    """Cut between words, so that redaction never meets half a name."""
    if len(text) <= most:
        return text
    kept = re.sub(r"[\w./-]{1,200}$", "", text[:most][-200:])
    kept = text[: max(0, most - 200)] + kept
    return f"{kept} … {len(text) - len(kept):,} more characters"


def by_label(fields: Iterable[Field]) -> list[tuple[str, list[Words]]]:
    groups = groupby((field for field in fields if field[1]), lambda field: field[0])
    return [(label, [words for _, words in group]) for label, group in groups]


def answered(sentences: Sequence[Words], tone: Tone = Tone.PLAIN) -> list[Block]:
    """The first sentence is the answer, and the others follow it."""
    return [Answer(sentences[0], tone), *map(Paragraph, sentences[1:])]
