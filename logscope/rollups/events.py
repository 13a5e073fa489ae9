"""Events that say the same, counted: a million retractions or tracebacks become a few rows."""

import polars as pl

from logscope.rollups.segment import Segment, summed
from logscope_parsers.event_kinds import ROUTINE
from logscope_parsers.frames import per_distinct

_BURST_GAP_S = 1800  # after a longer silence, the same words tell of another occasion
_WORDINGS_KEPT = 50  # of the first and of the last, per lane and kind; the rest share a row


def fold(segment: Segment) -> pl.DataFrame:
    events = segment.events
    if events.is_empty():
        return events
    kind, message = pl.col("kind"), pl.col("message")
    routine = kind.is_in([one.value for one in ROUTINE])
    # Numbers, addresses and ids differ between repeats, so words that hold a digit are left out.
    wording = message.str.replace_all(r"[0-9A-Za-z]*[0-9][0-9A-Za-z]*", "").hash().alias("wording")
    told = events.select(pl.when(~routine).then(message)).to_series()
    events = events.hstack(per_distinct(told, wording))
    novel = pl.col("wording").is_first_distinct()
    order = novel.cum_sum().over("lane", "kind")
    events = events.with_columns(order=order, last=order.max().over("lane", "kind"))
    order = pl.col("order").first().over("lane", "kind", "wording")
    kept = (order <= _WORDINGS_KEPT) | (order > pl.col("last") - _WORDINGS_KEPT)
    events = events.with_columns(wording=pl.when(kept).then("wording"))
    silence = pl.col("ts").diff().dt.total_seconds().abs() > _BURST_GAP_S
    burst = (silence.fill_null(False) & ~routine).cum_sum().over("lane", "kind", "wording")
    return summed(
        events.with_columns(burst=burst, final=_after_the_last_work(segment) & ~routine),
        "kind",
        "wording",
        "burst",
        "final",
        events=pl.len(),
        copies=pl.col("copies").sum(),
        message=message.first(),
        process=pl.col("process").first(),
        extra=pl.col("extra").first(),
    )


def _after_the_last_work(segment: Segment) -> pl.Expr:
    """Repeats that no work follows get a row of their own, since its first line dates the stop."""
    stats = segment.stats.filter((pl.col("throughput") > 0) | (pl.col("prompt_throughput") > 0))
    ends = (
        pl.concat(
            lines.group_by("lane").agg(pl.col("span", "line_no").last()).drop("lane")
            for lines in (segment.decode, segment.prefill, stats)
        )
        .group_by("span")
        .max()
    )
    end = pl.col("span").replace_strict(ends["span"], ends["line_no"], default=0)
    return pl.col("line_no") > end
