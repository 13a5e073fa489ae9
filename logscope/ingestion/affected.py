"""Finds the sources that a commit has to regroup, by the keys of `runs/grouping/dependencies`."""

from collections.abc import Collection

import polars as pl

from logscope.runs.grouping.dependencies import HOLDS, SAMPLED, SEEKS

SAMPLE = 8  # holders of a sampled key
_MOST_STEPS = 24  # a longer chain of dependencies costs more to follow than to regroup everything


def closure(
    stored: pl.DataFrame, fresh: pl.DataFrame, outdated: Collection[int], start: set[int]
) -> set[int] | None:
    """The least closed set of sources that includes `start`; None if it is too far to find.

    Both frames are dependencies. The `fresh` take the place of those `stored` for the `outdated`
    sources. The old ones are followed too, since what lost a neighbour must be regrouped.
    """
    current = pl.concat([stored.filter(~_of(outdated)), fresh])
    sampled, seeking, holding = (current.filter(_uses(use)) for use in (SAMPLED, SEEKS, HOLDS))
    known = pl.concat([stored, fresh])
    found, added = set(start), start
    for _ in range(_MOST_STEPS):
        own = known.filter(_of(added))
        samples = sampled.filter(_same_key(own.filter(_uses(SAMPLED))))
        newest = pl.col("source_id").rank("dense", descending=True).over("key") <= SAMPLE
        added = {
            *_meeting(own.filter(_uses(SEEKS)), holding),
            *_meeting(own.filter(_uses(HOLDS)), seeking),
            *samples.filter(newest)["source_id"],
        } - found
        if not added:
            return found
        found |= added
    return None


def _meeting(own: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    """The sources among `others` that have one of these keys at the same time."""
    periods = _merged_periods(own).sort("first")
    candidates = others.filter(_same_key(own)).sort("last_s")
    latest = candidates.join_asof(
        periods, left_on="last_s", right_on="first", by="key", check_sortedness=False
    )
    return latest.filter(pl.col("reach") >= pl.col("first_s"))["source_id"]


def _merged_periods(rows: pl.DataFrame) -> pl.DataFrame:
    """For each key and start, the latest end of any period that has started by then."""
    ends = rows.group_by("key", first="first_s").agg(reach=pl.col("last_s").max())
    return ends.sort("first").with_columns(pl.col("reach").cum_max().over("key"))


def _of(sources: Collection[int]) -> pl.Expr:
    return pl.col("source_id").is_in(list(sources))


def _uses(use: int) -> pl.Expr:
    return (pl.col("use") & use) != 0


def _same_key(rows: pl.DataFrame) -> pl.Expr:
    return pl.col("key").is_in(rows["key"].implode())
