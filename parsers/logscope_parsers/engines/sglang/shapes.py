"""The fast path for `key: value, key: value` lines: learn a line's keys, then split and cast.

This is several times faster than capturing groups, and needs no list of key orders.
"""

from collections.abc import Callable, Iterator

import polars as pl

# Learning stops after this many shapes that each covered under a quarter of what was left.
_POOR_SHAPES = 3
_MAX_FIELDS = 64

# From a line's keys and the text of their values: its columns, and whether it is in good form.
Reader = Callable[[dict[str, pl.Expr]], tuple[dict[str, pl.Expr], pl.Expr] | None]


def take_shapes(frame: pl.DataFrame, read: Reader) -> Iterator[pl.DataFrame]:
    """For each common shape of the `fields` column, the rows in good form, with their columns."""
    poor = 0
    while frame.height and poor < _POOR_SHAPES:
        # The middle line is a better guess than the first, which is often cut or a warm-up.
        at = frame.height * (poor + 2) // (_POOR_SHAPES + 2)
        keys = [field.partition(": ")[0] for field in frame.item(at, "fields").split(", ")]
        taken, rest = _take(frame, keys, read)
        poor += rest.height * 4 > frame.height * 3
        if taken.height:
            yield taken
        frame = rest


def _take(frame: pl.DataFrame, keys: list[str], read: Reader) -> tuple[pl.DataFrame, pl.DataFrame]:
    if keys and not keys[-1]:
        keys = keys[:-1]  # a trailing comma
    pieces = [pl.col(f"field_{at}") for at in range(len(keys) + 2)]
    values = {
        key: piece.str.strip_prefix(f"{key}: ") for key, piece in zip(keys, pieces, strict=False)
    }
    if not 0 < len(keys) == len(values) <= _MAX_FIELDS or not (plan := read(values)):
        return frame.clear(), frame
    columns, good = plan
    # A piece with another key fails its cast. One with no key would not, so look for the key.
    keyed = [piece.str.starts_with(f"{key}: ") for key, piece in zip(keys, pieces, strict=False)]
    ended = (pieces[-2].fill_null("") == "") & pieces[-1].is_null()
    split = frame.get_column("fields").str.splitn(", ", len(pieces)).struct.unnest()
    typed = split.select(shaped=pl.all_horizontal(*keyed, ended), **columns)
    fits = typed.select((pl.col("shaped") & good).fill_null(False)).to_series()
    whole = frame.drop("fields").hstack(typed)
    return (whole, frame.clear()) if fits.all() else (whole.filter(fits), frame.filter(~fits))
