"""Shorthands for the rows that describe a boot."""

from collections.abc import Callable, Iterator, Mapping

from logscope_parsers.frames import Row
from logscope_parsers.marks import Mark
from logscope_parsers.reading.masking import mask_setting


def mark(kind: Mark, value: object = None) -> Row:
    return "marks", {"kind": kind.value, "value": None if value is None else str(value)}


def marking(kind: Mark, value: object = None) -> Callable[..., list[Row]]:
    """A `LineFormat.build` that gives one fixed mark."""
    return lambda *_: [mark(kind, value)]


def settings(values: Mapping[str, str], origin: str) -> Iterator[Row]:
    """Rows of `settings`, masked."""
    for key, value in values.items():
        yield "settings", {"key": key, "value": mask_setting(key, value), "origin": origin}
