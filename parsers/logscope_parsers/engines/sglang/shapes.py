"""The fast path for `head, key: value, key: value` lines: learn a line's keys, then split and cast.

This is several times faster than capturing groups, and needs no list of key orders.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import polars as pl
import regex

# Learning stops after this many shapes that each covered under a quarter of what was left.
_POOR_SHAPES = 3
_MAX_FIELDS = 64
_MAX_KEY_CHARS = 80
_HEAD = regex.compile(r"(?P<head>[A-Za-z ]+?)(?:(?P<counted> \[[0-9]+\])?,|\.) ")

# From a line's keys and the text of their values: its columns, and whether it is in good form.
Reader = Callable[[dict[str, pl.Expr]], tuple[dict[str, pl.Expr], pl.Expr] | None]


class _Shape(NamedTuple):
    head: str
    joint: str  # what follows the head: "," or "." or " [" (a step counter, then a comma)
    keys: tuple[str, ...]


class _Plan(NamedTuple):
    pieces: int
    columns: list[pl.Expr]
    good: pl.Expr


def take_shapes(frame: pl.DataFrame, head: str, read: Reader) -> Iterator[pl.DataFrame]:
    """For each common shape of `message`, the rows in good form, with their columns in its place."""
    poor = 0
    while frame.height and poor < _POOR_SHAPES:
        # The middle line is a better guess than the first, which is often cut or a warm-up.
        shape = _shape(frame.item(frame.height * (poor + 2) // (_POOR_SHAPES + 2), "message"))
        rest = frame
        if shape and shape.head == head and (plan := _plan(shape, read)):
            taken, rest = _take(frame, plan)
            yield from [taken] if taken.height else []
        poor += rest.height * 4 > frame.height * 3
        frame = rest


def _shape(message: str) -> _Shape | None:
    if not (found := _HEAD.match(message)):
        return None
    fields = message[found.end() :].removesuffix(", ").split(", ", _MAX_FIELDS)
    keys = tuple(field.partition(": ")[0] for field in fields)
    if (
        len(set(keys)) < len(keys)
        or len(keys) > _MAX_FIELDS
        or max(map(len, keys)) > _MAX_KEY_CHARS
    ):
        return None
    return _Shape(found["head"], " [" if found["counted"] else found[0][-2], keys)


@lru_cache(maxsize=64)
def _plan(shape: _Shape, read: Reader) -> _Plan | None:
    leads = [f" {key}: " for key in shape.keys]
    first = pl.col("field_0")
    counter: dict[str, pl.Expr] = {}
    if shape.joint == ".":
        start, leads[0], checks = 0, f"{shape.head}.{leads[0]}", []
    elif shape.joint == ",":
        start, checks = 1, [first == shape.head]
    else:
        digits = first.str.strip_prefix(f"{shape.head} [").str.strip_suffix("]")
        counter["iteration"] = digits.cast(pl.Int64, strict=False)
        start, checks = 1, [counter["iteration"].is_not_null()]
    *pieces, end, beyond = (pl.col(f"field_{start + at}") for at in range(len(leads) + 2))
    values = (piece.str.strip_prefix(lead) for piece, lead in zip(pieces, leads, strict=True))
    if not (found := read(dict(zip(shape.keys, values, strict=True)))):
        return None
    # A piece with another key fails its cast. So does one with no key, unless it is a bare number
    # with no space ahead of it, and that is shorter than a key with its value.
    checks += [piece.str.len_bytes() > len(lead) for piece, lead in zip(pieces, leads, strict=True)]
    checks += [end.is_null() | (end == " "), beyond.is_null()]
    columns = found[0] | counter | {"shaped": pl.all_horizontal(checks)}
    good = (pl.col("shaped") & found[1]).fill_null(False)
    return _Plan(
        start + len(leads) + 2, [value.alias(name) for name, value in columns.items()], good
    )


def _take(frame: pl.DataFrame, plan: _Plan) -> tuple[pl.DataFrame, pl.DataFrame]:
    split = frame.get_column("message").str.split_exact(",", plan.pieces - 1).struct.unnest()
    typed = split.select(plan.columns)
    fits = typed.select(plan.good).to_series()
    whole = frame.drop("message").hstack(typed)
    return (whole, frame.clear()) if fits.all() else (whole.filter(fits), frame.filter(~fits))
