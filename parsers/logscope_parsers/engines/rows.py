"""Shorthands for the rows that describe a boot, and for one-line events."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from logscope_parsers.event_kinds import Kind
from logscope_parsers.formats import EventFormat
from logscope_parsers.frames import Row
from logscope_parsers.marks import Mark
from logscope_parsers.reading.masking import mask_setting

# Whatever a custom logging format or an unknown wrapper leaves ahead of a message. It holds no
# quote, since a prompt can imitate any line. Both `regex` and polars can read it.
LEAD = r"""(?:[^'"]*?[\]:|>)-] )??"""
# The same for native code, whose lines can begin after any other writer's text.
ANY_LEAD = r"""[^'"]*?"""
_USUAL_CHARS = 1000
_mask_usual = lru_cache(maxsize=4096)(mask_setting)  # boots repeat most of their settings


def mark(kind: Mark, value: object = None) -> Row:
    return "marks", {"kind": kind.value, "value": None if value is None else str(value)}


def marking(kind: Mark, value: object = None) -> Callable[..., list[Row]]:
    """A `LineFormat.build` that gives one fixed mark."""
    return lambda *_: [mark(kind, value)]


def event(
    name: str, kind: Kind, trigger: str, pattern: str, *samples: str, engine: str | None = None
) -> EventFormat:
    """A one-line event, each of whose samples must give its kind."""
    expected = {text: {"kind": kind.value} for text in samples}
    return EventFormat(name, kind.value, trigger, pattern, expected, engine)


def settings(values: Mapping[str, str], origin: str) -> Iterator[Row]:
    """Rows of `settings`, masked."""
    for key, value in values.items():
        masked = (_mask_usual if len(key) + len(value) < _USUAL_CHARS else mask_setting)(key, value)
        yield "settings", {"key": key, "value": masked, "origin": origin}
