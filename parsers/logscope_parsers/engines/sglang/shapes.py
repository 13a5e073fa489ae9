"""The fast path for `head, key: value, key: value` lines: learn a line's keys, then read its like.

It needs no list of key orders, which differ with every release and feature.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl
import regex

from logscope_parsers.templates import Kind, Slot, Template, read_template

# Learning stops after this many shapes that each covered under a quarter of what was left.
_POOR_SHAPES = 3
_MAX_FIELDS = 64
_MAX_KEY_CHARS = 80
_HEAD = regex.compile(r"(?P<head>[A-Za-z ]+?)(?:(?P<counted> \[[0-9]+\])?,|\.) ")

# From a line's keys: the name and kind of each value; None if such lines are not to be taken.
Naming = Callable[[Sequence[str]], Sequence[tuple[str, Kind]] | None]


class _Shape(NamedTuple):
    head: str
    joint: str  # what follows the head: "," or "." or " [" (a step counter, then a comma)
    keys: tuple[str, ...]
    end: str


def take_shapes(frame: pl.DataFrame, head: str, naming: Naming) -> Iterator[pl.DataFrame]:
    """For each common shape of `message`, the rows in good form, with their values."""
    poor = 0
    while frame.height and poor < _POOR_SHAPES:
        # The middle line is a better guess than the first, which is often cut or a warm-up.
        shape = _shape(frame.item(frame.height * (poor + 2) // (_POOR_SHAPES + 2), "message"))
        rest = frame
        if shape and shape.head == head and (template := _template(shape, naming)):
            fits, values = read_template(template, frame.get_column("message"))
            taken, rest = (frame, frame[:0]) if fits.all() else map(frame.filter, (fits, ~fits))
            yield from [taken.hstack(values)] if values.height else []
        poor += rest.height * 4 > frame.height * 3
        frame = rest


def _shape(message: str) -> _Shape | None:
    if not (found := _HEAD.match(message)):
        return None
    whole = message.rstrip(", ")
    fields, end = whole[found.end() :].split(", ", _MAX_FIELDS), message[len(whole) :]
    keys = tuple(field.partition(": ")[0] for field in fields)
    if (
        len(set(keys)) < len(keys)
        or max(len(keys), len(end)) > _MAX_FIELDS
        or not all(key.isascii() and len(key) <= _MAX_KEY_CHARS for key in keys)
    ):
        return None
    return _Shape(found["head"], " [" if found["counted"] else found[0][-2], keys, end)


@lru_cache(maxsize=64)
def _template(shape: _Shape, naming: Naming) -> Template | None:
    if not (values := naming(shape.keys)):
        return None
    slots, lead = [], shape.head + shape.joint
    if shape.joint == " [":
        slots, lead = [Slot(lead, "iteration", "integer")], "],"
    for key, (name, kind) in zip(shape.keys, values, strict=True):
        slots.append(Slot(f"{lead} {key}: ", name, kind))
        lead = ","
    return Template(tuple(slots), shape.end)
