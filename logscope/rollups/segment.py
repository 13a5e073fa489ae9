"""The rows that folds work on: a range of lines of one or many sources, sorted into lanes."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from logscope.rollups.gap import GAP_S

SEGMENT_LINES = 1 << 19
_PLACE = ("source_id", "line_no", "ts", "tag", "rank")
READS = {
    "decode_batches": (
        *_PLACE,
        "batch_size",
        "cuda_graph",
        "throughput",
        "tokens",
        "queued",
        "accept_length",
        "weight",
        "token_usage",
        "prealloc_requests",
        "transfer_requests",
        "extra",
    ),
    "prefill_batches": (
        *_PLACE,
        "new_tokens",
        "running",
        "queued",
        "batch_size",
        "cached_tokens",
        "token_usage",
        "prealloc_requests",
        "transfer_requests",
    ),
    "engine_stats": (
        *_PLACE,
        "running",
        "queued",
        "throughput",
        "prompt_throughput",
        "token_usage",
        "deferred",
        "finished",
        "hit_rate",
        "accept_length",
    ),
    "events": (*_PLACE, "kind", "message", "process", "copies", "extra"),
}
STEADY_SIZE = 0.1  # a steady line's batch size is within this share of the line before
_LANE_STEP = 1 << 40  # more than any line number, second or hash that is added to it
_ORDER = (pl.col("lane").cast(pl.Int128) * _LANE_STEP + pl.col("line_no")).alias("order")


class Segment:
    """Each frame has a `lane`, is sorted by lane and line, and holds only the segment's lines."""

    def __init__(self, start: int, read: Callable[[str], pl.DataFrame]) -> None:
        """`read` gives a table's rows with a `span` number, from a little ahead of line `start`."""
        self.start = start
        own = pl.col("line_no") >= start
        prefill = _in_lanes(read("prefill_batches"))
        self.decode = _with_previous(_in_lanes(read("decode_batches")), prefill).filter(own)
        self.prefill = prefill.filter(own)
        self.stats = _in_lanes(read("engine_stats").filter(own))
        self.events = _in_lanes(read("events").filter(own))


def _with_previous(lines: pl.DataFrame, prefills: pl.DataFrame) -> pl.DataFrame:
    """Decode lines, each with what the lane's previous one says about it.

    `timed`: its throughput covers no idle time. `steady`: it covers decode steps of about this
    size and mode only, so it measures their speed. `paused`: it follows a gap, through
    which the server seems to have had requests. `unbroken`: it is steady, or would be but for a
    gap through which the server surely had requests.
    """
    size, flag = pl.col("batch_size"), pl.col("cuda_graph")
    prefills = prefills.select(
        _ORDER,
        prefill=pl.int_range(pl.len()),
        prefill_lane="lane",
        drains=pl.col("running").fill_null(0).eq(0).cum_sum(),  # prefills on an empty server
    )
    lines = lines.with_columns(_ORDER).join_asof(prefills, on="order", check_sortedness=False)
    follows = pl.col("lane") == pl.col("lane").shift()
    gap = (pl.col("ts") - pl.col("ts").shift()).dt.total_milliseconds()
    measured = follows & (pl.col("throughput") > 0) & (size > 0)
    lines = lines.with_columns(
        pl.col("weight").fill_null(1),
        gap_s=pl.when(follows).then(gap / 1000),
        previous_size=pl.when(follows).then(size.shift()),
        previous_flag=pl.when(follows).then(flag.shift()),
        timed=(measured & gap.is_between(0, GAP_S * 1000)).fill_null(False),
        late=(measured & (gap > GAP_S * 1000)).fill_null(False),
    )
    like_size = (size - pl.col("previous_size")).abs() <= STEADY_SIZE * size
    drained = pl.col("drains").fill_null(0) != pl.col("drains").fill_null(0).shift()
    logs_prefills = pl.col("prefill_lane").eq_missing(pl.col("lane"))
    waiting = (pl.col("queued") > 0) & (pl.col("queued").shift() > 0)
    had_requests = pl.col("late") & (waiting | (logs_prefills & ~drained))
    unbroken = (
        (pl.col("timed") | had_requests)
        & flag.eq_missing(pl.col("previous_flag"))
        & like_size
        & pl.col("prefill").eq_missing(pl.col("prefill").shift())
    )
    # With no prefill lines, only a batch that kept its size tells a pause from idleness.
    paused = had_requests | (pl.col("late") & ~logs_prefills & like_size & (size > 1))
    lines = lines.with_columns(unbroken=unbroken.fill_null(False), paused=paused.fill_null(False))
    return lines.with_columns(steady=pl.col("unbroken") & pl.col("timed")).drop(
        "order", "prefill", "prefill_lane"
    )


def _in_lanes(frame: pl.DataFrame) -> pl.DataFrame:
    writer = (pl.col("tag").hash(1) ^ pl.col("rank").hash(2)) & (_LANE_STEP - 1)
    frame = frame.with_columns(lane=pl.col("span").cast(pl.UInt64) * _LANE_STEP + writer)
    if frame.get_column("lane").is_sorted():
        return frame.rechunk().set_sorted("lane")  # which makes each window over lanes a slice
    return frame.sort("lane", maintain_order=True)


def placed(frame: pl.DataFrame, *names: str) -> pl.DataFrame:
    """These columns and those that `summed` needs, so that a filter copies no others."""
    return frame[["lane", *_PLACE, *names]]


def summed(frame: pl.DataFrame, *keys: str | pl.Expr, **values: pl.Expr) -> pl.DataFrame:
    """One row per lane and key, with its place and the given aggregates."""
    return _placed(frame, ("lane", *keys), values)


def summed_along(frame: pl.DataFrame, step: pl.Expr, **values: pl.Expr) -> pl.DataFrame:
    """Sum as `summed` does, by a number that mostly rises along a lane, so groups are slices."""
    key = frame.select(step=pl.col("lane").rle_id().cast(pl.Int64) * _LANE_STEP + step).to_series()
    return _placed(frame.hstack([key.set_sorted() if key.is_sorted() else key]), ["step"], values)


def _placed(
    frame: pl.DataFrame, keys: Sequence[str | pl.Expr], values: Mapping[str, pl.Expr]
) -> pl.DataFrame:
    sums = (
        frame.with_row_index("at")
        .group_by(keys)
        .agg(first=pl.col("at").min(), last=pl.col("at").max(), **values)
        .sort("first")
    )
    first = frame[list(_PLACE)][sums.get_column("first")]
    last = frame.select(last_line="line_no", last_ts="ts")[sums.get_column("last")]
    return sums.hstack(first).hstack(last)
