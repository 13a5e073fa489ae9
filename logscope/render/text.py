"""Text for a terminal, as lines of styled words: plain data, so piped output needs no rich."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from logscope.render.escaping import one_line


class Styled(NamedTuple):
    text: str
    style: str  # as rich spells it


class Line(NamedTuple):
    """On a terminal, a long line wraps under column `hang`; None never wraps."""

    words: Sequence[str | Styled]
    hang: int | None = 0

    def __str__(self) -> str:
        return "".join(one_line(w if isinstance(w, str) else w.text) for w in self.words).rstrip()


BLANK = Line([])
_LABEL_WIDTH = 10


def heading(text: str, *rest: str | Styled) -> Line:
    return Line([Styled(text, "bold"), *rest])


def sentence(text: str, indent: int = 2, style: str = "") -> Line:
    return Line([" " * indent, Styled(text, style)], indent)


def labelled(label: str, text: str, indent: int = 2) -> Line:
    """`  Next      Restore the flag.`"""
    return Line(
        [" " * indent, Styled(label.ljust(_LABEL_WIDTH), "bold"), text], indent + _LABEL_WIDTH
    )


def labelled_rows(rows: Iterable[tuple[str, str]], indent: int = 2) -> Iterator[Line]:
    """A label that repeats is written once."""
    previous = None
    for label, text in rows:
        yield labelled("" if label == previous else label, text, indent)
        previous = label


def capped(label: str, texts: Sequence[str], most: int) -> Iterator[tuple[str, str]]:
    """The first texts as rows under one label, and how many more there are."""
    yield from ((label, text) for text in texts[:most])
    if len(texts) > most:
        yield label, f"And {len(texts) - most:,} more."


def cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, float):  # six digits, but never fewer than its whole part has
        return f"{value:.0f}" if 999_999 <= abs(value) < 1e18 else f"{value:.6g}"
    return str(value)


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    indent: int = 0,
    right: Iterable[int] = (),
) -> list[Line]:
    """Aligned columns. Those that hold numbers, and those named in `right`, are flush right."""
    rows = list(rows)
    cells = [[one_line(cell(value)) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = {
        at for row in rows[:100] for at, value in enumerate(row) if type(value) in (int, float)
    }
    numeric.update(right)

    def aligned(row: list[str]) -> str:
        padded = (
            text.rjust(width) if at in numeric else text.ljust(width if at < len(row) - 1 else 0)
            for at, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        return " " * indent + "  ".join(padded)

    head, *body = map(aligned, cells)
    return [Line([Styled(head, "bold")], None), *(Line([row], None) for row in body)]
