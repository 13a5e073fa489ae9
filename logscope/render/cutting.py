"""Cuts a long list, and says how many items are left out. The reader can ask for the rest.

Call `cut` only while making blocks. Its result depends on the reader, so it must not be cached.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from sys import maxsize
from typing import Generic, NamedTuple, TypeVar

from logscope.render.blocks import Block, Field, LeftOut, Paragraph, by_label

T = TypeVar("T")
EVERY_LIST = "*"
# The lists that the reader has asked for, each by its plural noun, and the most items then shown.
_asked: ContextVar[tuple[Collection[str], int]] = ContextVar("asked", default=((), 0))


class Cut(NamedTuple, Generic[T]):
    shown: Sequence[T]
    left_out: LeftOut | None
    was_asked_for: bool

    @property
    def note(self) -> list[Block]:
        """What goes under the list."""
        return [Paragraph(self.left_out, quiet=True)] if self.left_out else []


@contextmanager
def uncut(lists: Collection[str], most: int = maxsize) -> Iterator[None]:
    """Blocks that are made in this context hold these lists whole, up to `most` items of each."""
    token = _asked.set((lists, most))
    try:
        yield
    finally:
        _asked.reset(token)


def room(most: int, plural: str) -> int:
    """How many items a list may show, for a query that should fetch no more."""
    return max(most, _asked.get()[1]) if is_asked_for(plural) else most


def cut(
    items: Sequence[T], most: int, noun: str, plural: str = "", total: int | None = None
) -> Cut[T]:
    """Keep the first items. Give the `total` if `items` are only the first of that many."""
    plural = plural or f"{noun}s"
    shown = items[: room(most, plural)]
    rest = (len(items) if total is None else total) - len(shown)
    asked = is_asked_for(plural)
    return Cut(shown, LeftOut(rest, noun, plural, len(shown), asked) if rest > 0 else None, asked)


def cut_fields(fields: Iterable[Field], most: int) -> Iterator[Field]:
    """Keep the first lines under each label."""
    for label, lines in by_label(fields):
        shown, left_out, _ = cut(lines, most, "line")
        yield from ((label, words) for words in (*shown, left_out) if words)


def is_asked_for(plural: str) -> bool:
    return not {plural, EVERY_LIST}.isdisjoint(_asked.get()[0])
