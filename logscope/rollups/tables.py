"""The rollups' columns. Readers import this module, so it must not import polars."""

from logscope_parsers.schemas.table import PLACE, Column, Table

# Bands are 10% wide, and one ends at each power of two, where captured sizes usually end too.
BANDS_PER_DOUBLING = 7
_MEASURES = {
    "size": "requests running",
    "throughput": "tokens a second",
    "queued": "requests waiting",
}


def band_sizes(band: int) -> tuple[int, int]:
    """The smallest and the largest batch size of a band."""
    below, top = (int(2 ** (edge / BANDS_PER_DOUBLING)) for edge in (band - 1, band))
    return below + 1, top


def _rollup(name: str, grain: str, *columns: Column, version: int = 1) -> Table:
    """A rollup's `line_no` and `ts` are those of the first line that a row covers."""
    last = (Column("last_line", "line", "The last line."), Column("last_ts", "time", "Its time."))
    return Table(name, grain, (*PLACE, *last, *columns), "rollup", public=False, version=version)


CAPTURE = _rollup(
    "capture_rollup",
    "lane, batch size and graph flag",
    Column("batch_size", "int32", "Requests in the step."),
    Column("cuda_graph", "bool", "Whether it replayed a graph; null if not logged."),
    Column("samples", "int64", "Decode lines."),
    Column("timed", "int64", "Those that follow no gap."),
    Column("timed_log_step", "float", "Their sum of ln(seconds a step)."),
    Column("steady", "int64", "Those that also follow a line of like size and flag."),
    Column("steady_log_step", "float", "Their sum of ln(seconds a step)."),
)

# For any N, the bursts of eager lines at sizes up to N are those lines less these pairs.
EAGER_PAIRS = _rollup(
    "eager_pairs_rollup",
    "lane and the larger size of two consecutive eager decode lines",
    Column("batch_size", "int32", "That size."),
    Column("pairs", "int64", "Such pairs."),
)

BUSY = _rollup(
    "busy_rollup",
    "lane, kind of line and interval without a gap; a query joins the rows that touch",
    Column("kind", "text", "decode, prefill, stats, or stuck: stats with requests, no tokens."),
    Column("samples", "int64", "Lines."),
    Column("prefill_tokens", "int64", "Prompt tokens computed."),
    Column("first_size", "int32", "Requests running at the first line."),
    Column("max_size", "int32", "The most requests running."),
    Column("last_size", "int32", "Requests running at the last line."),
    Column("last_queued", "int32", "Requests waiting then."),
    Column("last_graph", "bool", "Whether the last decode line replayed a graph."),
    version=3,
)

SPEED = _rollup(
    "speed_rollup",
    "lane, bucket, size band, context and steadiness, of decode lines that follow no idle time",
    Column("bucket", "int64", "Rises along the lane; a bucket's lines are consecutive."),
    Column("band", "int32", "ceil(7 log2(batch size))."),
    Column("context", "int32", "round(log2(tokens per request)); null if not logged."),
    Column("steady", "bool", "The line before has like size and flag, and no prefill between."),
    Column("paused", "bool", "They follow a gap with requests in it, or show no tokens."),
    Column("windowed", "bool", "They are periodic stats lines, not decode lines."),
    Column("samples", "int64", "Lines."),
    Column("size_sum", "int64", "Their sum of batch sizes."),
    Column("log_rate", "float", "Their sum of ln(throughput / batch size)."),
    Column("steps", "float", "The work that they show, in tokens a request; 1 for a decode line."),
    Column("seconds", "float", "The time that this work took."),
    Column("accept_samples", "int64", "Lines with a speculative accept length."),
    Column("accept_sum", "float", "Its sum."),
    version=4,
)

TIMELINE = _rollup(
    "timeline_rollup",
    "lane, kind of line and time bucket",
    Column("kind", "text", "decode, prefill or stats."),
    Column("width_s", "int64", "The bucket's width."),
    Column("samples", "int64", "Lines."),
    Column("eager", "int64", "Decode lines that ran eagerly."),
    *(
        Column(f"{name}_{how}", "float", f"The {how} of {what}.")
        for name, what in _MEASURES.items()
        for how in ("min", "max", "sum")
    ),
    Column("new_tokens_sum", "float", "Prompt tokens computed."),
)

EVENTS = _rollup(
    "event_rollup",
    "lane, kind, wording and burst of events",
    Column("kind", "text", "As in `events`."),
    Column("events", "int64", "Records."),
    Column("copies", "int64", "Lines that Ray folded into them."),
    Column("message", "text", "The first record's."),
    Column("process", "text", "The first record's."),
    Column("extra", "text", "The first record's."),
    version=2,
)

WINDOW_S = 10  # the narrowest window of `LOAD`; a long log's are wider by a power of two
# The columns of `LOAD` that add up when windows merge. A mean is a sum over its count of lines.
LOAD_SUMS = {
    "samples": "Batch and stats lines.",
    "running": "Their sum of requests running, or being prefilled.",
    "queue_samples": "Lines that state the queue.",
    "queued": "Their sum of requests waiting.",
    "queueing": "Lines on which a request waits.",
    "deferred": "The sum of deferred requests.",
    "usage_samples": "Lines that state the KV pool's usage.",
    "usage": "Its sum.",
    "peer_samples": "Lines that state the queues of a disaggregated server.",
    "prealloc": "Their sum of requests that await room.",
    "transfer": "Their sum of requests in KV transfer.",
    "decodes": "Decode lines.",
    "decodes_queueing": "Those on which a request waits.",
    "graph_samples": "Those that say whether a graph was replayed.",
    "eager": "Those that say that none was.",
    "context_samples": "Lines that state the KV cache held.",
    "context": "Their sum of it per running request.",
    "steady": "Lines that time decode steps alone.",
    "steady_log_step": "Their sum of ln(seconds a step).",
    "mixed": "Lines that time decode steps and any prefill between them, but no idle time.",
    "mixed_step": "Their sum of seconds a step.",
    "accept_samples": "Lines with an acceptance length.",
    "accept": "Its sum.",
    "collapsed": "Those in a streak of lines on which almost no draft token is accepted.",
    "collapsed_accept": "Their sum of acceptance lengths.",
    "hit_samples": "Stats lines with prompt tokens and a hit rate.",
    "hit": "Its sum.",
    "prefills": "Prefill lines.",
    "sequences": "Their sum of new sequences.",
    "cached_tokens": "Their sum of prompt tokens found in the prefix cache.",
    "finish_samples": "Stats lines that count finished requests.",
    "finished": "Those requests.",
    "prompt_tokens": "Prompt tokens computed.",
    "generated_tokens": "Tokens generated.",
    "retractions": "Requests retracted or preempted.",
    "paused_s": "The length of the delays that ended in the window.",
}
LOAD_PEAKS = {
    "peak_running": "The most requests running.",
    "peak_captured": "The largest batch that replayed a graph.",
    "swa_usage": "The sliding-window pool's usage, at the window's last decode line.",
    "mamba_usage": "The Mamba pool's usage then.",
}
LOAD = _rollup(
    "load_rollup",
    "lane and window of time",
    Column("lane_line", "int64", "The lane's first line in its segment, which names both."),
    Column("second", "int64", "The window's start. Lines with no time are given a pace."),
    Column("width_s", "int64", "The window's width."),
    Column("queue_line", "line", "The first decode or stats line with a queue, if any."),
    Column("collapse_line", "line", "The first line that counts as `collapsed`, if any."),
    *(Column(name, "float", doc) for name, doc in (LOAD_SUMS | LOAD_PEAKS).items()),
)

ROLLUPS = (CAPTURE, EAGER_PAIRS, BUSY, SPEED, TIMELINE, EVENTS, LOAD)
