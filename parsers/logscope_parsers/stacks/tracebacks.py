"""Python tracebacks: an `exception` event for each chain, and its frames.

A failing server can write one for every request, so they are read by polars. Each writer's lines
are put together first, which undoes the interleaving of ranks that repeat their prefix.
"""

from typing import ClassVar

import polars as pl

from logscope_parsers.event_kinds import Kind
from logscope_parsers.formats import MAX_MESSAGE_CHARS, Context, Samples
from logscope_parsers.frames import Output, distinct_texts, per_distinct
from logscope_parsers.stacks.messages import message_lines, with_messages
from logscope_parsers.stacks.nearby import nearby

_START = "Traceback (most recent call last):"
_FRAME = r'^\s*File "(?P<file>[^"]*)", line (?P<line>[0-9]{1,9})(?:, in (?P<function>.+))?$'
_MODULES = r"(?:[A-Za-z_<][\w<>]*\.)*"
_OF_ERROR_MODULE = r"\w+\.(?:errors|exceptions)\.[A-Z]\w+"  # a class there may have any name
_SURELY_RAISED = rf"^{_MODULES}(?:\w*(?:Error|Exception|Exit|Interrupt)|{_OF_ERROR_MODULE})(?::|$)"
# Any class can be raised; straight after a frame, the shape of a name is enough.
_MAYBE_RAISED = r"^(?:[A-Z][A-Za-z0-9_]*[a-z][A-Za-z0-9_]*|(?:\w+\.)+[A-Za-z]\w*)(?:: |:?$)"
_ALONE = rf"^(?:\[rank[0-9]+\]: ?)?{_MODULES}(?:\w+Error|\w*Exception|{_OF_ERROR_MODULE}):(?: |$)"
_LINK = (
    "^(?:During handling of the above exception|The above exception was the direct cause"
    r"|\s*\+[-+]+ [0-9]+ -+$)"  # the last: ahead of each member of an exception group
)
# The line above a traceback that another process raised, inside the message of this one's.
_REMOTE = "(?:terminated with the following error|occurred in a subprocess):$"
_RAY_TASK = "ray.exceptions.RayTaskError"  # the task's own frames and exception follow it
_GROUP_MARGIN = r"^\s+[|+](?: |$)"
_ALARM = r"(?i)error|exception|fail|fatal|^Process \S+:$"
_FRAME_LINES = 3  # below a frame: its code, the carets, and the exception
_MOST_STRAYS = 20  # other lines that may fall between two frames of a traceback
_PLACE = ("row", "source_id", "line_no", "item", "ts", "tag", "rank", "process")
_OF_LINE_ABOVE = ("message", "line_no", "head", "rank", "process", "surely", "indented")

_text = pl.col("message")


class Tracebacks:
    """Also reads an exception's line that stands alone, as in an excerpt or the output of grep."""

    name = "traceback"
    trigger = r"Traceback \(most recent|Error:|Exception:|\.errors\.|\.exceptions\."
    samples: ClassVar[Samples] = {
        f"[2026-01-02 03:04:05 TP1] Scheduler hit an exception: {_START}\n"
        '  File "/app/a.py", line 7, in step\n    x = y[k]\nKeyError: 3': {
            "kind": "exception",
            "rank": "TP1",
            "message": "KeyError: 3",
        },
        f'{_START}\n  File "a.py", line 7, in f\n  File "b.py", line 9, in g\nqueue.Empty': {
            "format": "traceback",
            "depth": 0,
            "function": "g",
            "line": 9,
        },
        "torch.OutOfMemoryError: CUDA out of memory.": {"kind": "exception"},
        "Exception: Capture cuda graph failed: no kernel": {"kind": "exception"},
        "acme.errors.NoRoom: 9 bytes are missing": {"kind": "exception"},
        "ImportError:\nThe kernels could not be loaded.": {"kind": "exception"},
    }

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        hits = hits.filter(_text.str.contains(_START, literal=True) | _text.str.contains(_ALONE))
        if hits.is_empty():
            return
        in_order = _classified(_unprefixed(nearby(hits, context)))
        lines = with_messages(_blocks(_in_lanes(in_order)))
        yield from _alone(lines)
        blocks = _chains(lines, in_order)
        if blocks.is_empty():
            return
        chains = _summed(blocks)
        yield "events", _events(chains, _chain_lines(lines, blocks, chains))
        yield "stack_frames", _frames(lines.filter("inside", "frame"), blocks, chains)
        cut = chains.filter(pl.col("raised").is_null()).select(_PLACE)
        words = "this traceback is cut off before its exception"
        yield "problems", cut.with_columns(kind=pl.lit("cut"), message=pl.lit(words))


def _unprefixed(lines: pl.DataFrame) -> pl.DataFrame:
    """Take off a prefix that no format knows, where a first line and its first frame share one."""
    texts = lines.get_column("message")
    if not (texts.str.ends_with(_START) & (texts != _START)).any():
        return lines
    lead = pl.when(_text.str.ends_with(_START)).then(_text.str.strip_suffix(_START))
    below = pl.when(lead != "").then(_text.shift(-1))
    shared = below.str.slice(lead.str.len_chars()).str.contains(_FRAME)
    shared &= ~below.str.strip_chars_start().str.starts_with("File")
    leads = lines.select(lead=pl.when(shared & ~lead.str.contains(_GROUP_MARGIN)).then(lead))
    if leads.get_column("lead").is_null().all():
        return lines
    latest = pl.lit(leads.get_column("lead").forward_fill().backward_fill())
    width = latest.str.len_chars()

    def shape(text: pl.Expr) -> pl.Expr:
        return text.str.strip_chars_end().str.replace_all("[0-9]", "0")

    alike = shape(_text.str.slice(0, width)) == shape(latest)
    return lines.with_columns(message=pl.when(alike).then(_text.str.slice(width)).otherwise(_text))


def _classified(lines: pl.DataFrame) -> pl.DataFrame:
    """Tracebacks repeat their lines, so each distinct one is looked at once."""
    plain = _text.str.replace(_GROUP_MARGIN, "")
    distinct, places = distinct_texts(lines.get_column("message"))
    kinds = distinct.to_frame().select(
        message=plain,
        start=_text.str.ends_with(_START),
        frame=plain.str.contains(_FRAME),
        indented=plain.str.contains(r"^\s"),
        link=plain.str.contains(_LINK),
        announces=plain.str.contains(_REMOTE),
        surely=plain.str.contains(_SURELY_RAISED),
        alone=plain.str.contains(_ALONE),
        maybe=plain.str.contains(_MAYBE_RAISED),
    )
    return lines.drop("message").hstack(kinds[places]).filter(_text != "")


def _in_lanes(lines: pl.DataFrame) -> pl.DataFrame:
    """Sorted by lane, with the position that the line `above` had.

    A first line whose frames have no prefix joins the lane that they are in.
    """
    # Windows and sorts are slow on texts, so writers are numbered in the order of their names.
    tag, writer, at = pl.col("tag"), pl.col("writer"), pl.col("at")
    tags, writers = (pl.Enum(lines[name].unique().sort()) for name in ("tag", "writer"))
    stream = pl.col("piece").cast(pl.UInt64) * lines.height + tag.cast(tags).to_physical()
    unnamed = pl.col("stream") * (lines.height + 1)
    number = (writer != "") * (writer.cast(writers).to_physical().cast(pl.UInt64) + 1)
    lines = (
        lines.with_row_index("at").with_columns(stream=stream).with_columns(lane=unnamed + number)
    )
    # Each neighbour's position is found once, and its values are gathered.
    lines = lines.with_columns(
        own_below=at.shift(-1).over("lane"),
        # A logger that prints no prefix on the traceback has printed one on the line above.
        above=pl.when((writer == "") & pl.col("head").is_null())
        .then(at.shift().over("stream"))
        .otherwise(at.shift().over("lane")),
    )
    prefixed = pl.col("frame").gather(pl.col("own_below")).fill_null(False)
    moves = pl.col("start") & ~prefixed
    lines = lines.with_columns(
        writer=pl.when(moves).then(pl.lit("")).otherwise(writer),
        lane=pl.when(moves).then(unnamed).otherwise("lane"),
    )
    return lines.drop("at", "stream", "own_below").sort("lane", maintain_order=True)


def _blocks(lines: pl.DataFrame) -> pl.DataFrame:
    """A block runs from a first line to the next. `inside` holds up to its exception, `raised`."""
    start = pl.col("start")
    opens = start | (pl.col("lane") != pl.col("lane").shift()).fill_null(True)
    after_frame = (pl.col("indented") | pl.col("frame")).shift().fill_null(False)
    remote_frames = _text.str.starts_with(_RAY_TASK)
    quoting = pl.col("surely") & after_frame  # an exception whose message is itself a traceback
    remote = quoting | (pl.col("announces") | (quoting & _text.str.ends_with(":"))).shift()
    lines = lines.with_columns(
        block=opens.cum_sum(),
        raised=~start & ~remote_frames & (pl.col("surely") | (pl.col("maybe") & after_frame)),
        stray=~(start | pl.col("indented") | pl.col("frame")),
        linked=pl.col("link").shift() | (start & remote),
        below=pl.when(pl.col("lane") == pl.col("lane").shift(-1)).then(_text.shift(-1)),
    )

    def earlier(flag: str, since: pl.Expr) -> pl.Expr:
        """How many lines have the flag, from the latest line that is `since` up to this one."""
        before = pl.col(flag).cum_sum() - pl.col(flag).cast(pl.UInt32)
        return before - pl.when(since).then(before).forward_fill()

    begun = pl.when(opens).then(start).forward_fill()
    lost = earlier("stray", opens | pl.col("frame")) >= _MOST_STRAYS
    lines = lines.with_columns(ends=pl.col("raised") | (lost & pl.col("stray")))
    inside = begun & (earlier("ends", opens) == 0)
    error = pl.when("inside").then("raised").otherwise(pl.col("surely") & pl.col("alone"))
    return lines.with_columns(inside=inside).with_columns(error=error)


def _chains(lines: pl.DataFrame, in_order: pl.DataFrame) -> pl.DataFrame:
    """One row per block, with its exception, its header and the chain that it is part of."""
    # Some exceptions begin their text on the next line.
    whole = pl.when(_text.str.ends_with(":")).then(_text + " " + pl.col("below")).fill_null(_text)
    ends = lines.filter("inside", "raised").select("block", exception=whole, raised_at="line_no")
    frames = lines["block", "message", "inside", "frame"].filter("inside", "frame")
    frames = frames.group_by("block").agg(where=_text.last())
    starts = lines.filter("inside", "start")
    above = in_order.select(pl.col(_OF_LINE_ABOVE).name.prefix("above_"))
    starts = starts.hstack(above[starts.get_column("above")])
    lead = _text.str.strip_suffix(_START).str.replace(r"^(?:[A-Z]+:|Exception Group)\s*$", "")
    lead = lead.str.strip_chars(": ")
    introduced = (
        _text.str.starts_with(_START)
        & pl.col("above_message").str.contains(_ALARM)
        & ~pl.col("above_surely")
        & ~pl.col("above_indented")
        & ~pl.col("linked").fill_null(False)
        & (pl.col("head").is_null() | (pl.col("head") == pl.col("above_head")))
    ).fill_null(False)

    def from_above(name: str) -> pl.Expr:
        return pl.when(introduced).then(f"above_{name}").fill_null(pl.col(name)).alias(name)

    blocks = (
        starts.with_columns(
            *map(from_above, ("line_no", "rank", "process")),
            header=pl.when(introduced).then("above_message").when(lead != "").then(lead),
        )
        .join(ends, "block", "left", maintain_order="left")
        .join(frames, "block", "left", maintain_order="left")
    )
    same_lane = pl.col("lane") == pl.col("lane").shift()
    # Ranks that write unprefixed lines at once mix their frames, and raise the same exception.
    mixed = same_lane.shift(-1) & (pl.col("row").shift(-1) - pl.col("row") < 200)
    shared = pl.when(mixed & (pl.col("ts").shift(-1).eq_missing(pl.col("ts"))))
    exception = pl.col("exception")
    return blocks.with_columns(
        exception=exception.fill_null(shared.then(exception.backward_fill())),
        chain=(~(pl.col("linked") & same_lane).fill_null(False)).cum_sum(),
    ).filter(pl.any_horizontal(pl.col("exception", "where", "header").is_not_null()))


def _summed(blocks: pl.DataFrame) -> pl.DataFrame:
    exception = pl.col("exception")
    return blocks.group_by("chain", maintain_order=True).agg(
        pl.col(*_PLACE, "copies", "header").first(),
        raised=exception.last(ignore_nulls=True),
        first=exception.first(ignore_nulls=True),
        where=pl.col("where").last(ignore_nulls=True),
        raised_at=pl.col("raised_at").last(ignore_nulls=True),
    )


def _chain_lines(lines: pl.DataFrame, blocks: pl.DataFrame, chains: pl.DataFrame) -> pl.DataFrame:
    events = blocks.select("block", "chain").join(chains.select("chain", start="line_no"), "chain")
    errors = lines.filter("inside", "error").select("block", "row", "line_no", "message")
    return message_lines(lines, errors.join(events.rename({"chain": "event"}), "block"))


def _events(chains: pl.DataFrame, told: pl.DataFrame) -> pl.DataFrame:
    raised, first = pl.col("raised"), pl.col("first")
    extra = pl.struct(
        type=raised.str.extract("^[^:]+", 0),
        header=pl.col("header").str.slice(0, 300),
        first=pl.when(first != raised).then(first.str.slice(0, MAX_MESSAGE_CHARS)),
        where=pl.col("where").str.strip_chars().str.slice(0, 300),
        offset=pl.col("raised_at") - pl.col("line_no"),
        lines="lines",
    )
    chains = chains.join(told.rename({"event": "chain"}), "chain", "left", maintain_order="left")
    return chains.select(
        *_PLACE,
        "copies",
        kind=pl.lit(Kind.EXCEPTION.value),
        message=pl.coalesce(raised, "header", pl.lit(_START)).str.slice(0, MAX_MESSAGE_CHARS),
        extra=extra.struct.json_encode(),
    )


def _alone(lines: pl.DataFrame) -> Output:
    """A log or a paste can also begin inside a traceback, whose last frame is then just above."""
    if not lines.select((pl.col("error") & ~pl.col("inside")).any()).item():
        return
    frame = pl.when("frame").then(_text)
    near = frame.forward_fill(limit=_FRAME_LINES).over("lane")
    where = pl.coalesce(frame.forward_fill().over("block"), near)
    # A stretch is a run of indented lines and frames, with the line that ends it.
    begins = pl.col("stray").shift() | (pl.col("lane") != pl.col("lane").shift())
    stretch = (begins | (pl.col("block") != pl.col("block").shift())).fill_null(True).cum_sum()
    outside = lines.filter(~pl.col("inside")).with_columns(block=stretch).with_columns(where=where)
    alone = outside.filter("error", pl.col("owner").is_null()).with_columns(event="row")
    if alone.is_empty():
        return
    told = message_lines(lines, alone.with_columns(start="line_no"))
    yield (
        "events",
        alone.join(told, "event", "left", maintain_order="left").select(
            *_PLACE,
            "copies",
            kind=pl.lit(Kind.EXCEPTION.value),
            message=_text.str.slice(0, MAX_MESSAGE_CHARS),
            extra=pl.struct(
                pl.col("where").str.strip_chars().str.slice(0, 300),
                "lines",
                type=_text.str.extract("^[^:]+", 0),
            ).struct.json_encode(),
        ),
    )
    frames = outside.filter("frame")
    if frames.height:
        chains = alone.with_columns(chain="block")
        yield "stack_frames", _frames(frames, chains, chains)


def _frames(frames: pl.DataFrame, blocks: pl.DataFrame, chains: pl.DataFrame) -> pl.DataFrame:
    parts = per_distinct(frames.get_column("message"), _text.str.extract_groups(_FRAME))
    owners = blocks.select(
        "block", "chain", thread_no=_earlier_in("chain"), main=_later_in("chain") == 0
    )
    return (
        frames.select("block", "copies", depth=_later_in("block"))
        .hstack(parts.unnest("message"))
        .join(owners.join(chains.select("chain", *_PLACE), "chain"), "block", maintain_order="left")
        .with_columns(format=pl.lit("traceback"), native=False)
    )


def _earlier_in(group: str) -> pl.Expr:
    """How many rows of its group come before a row. A group's rows are neighbours."""
    at, key = pl.int_range(pl.len()), pl.col(group)
    return at - pl.when(key.ne_missing(key.shift())).then(at).forward_fill()


def _later_in(group: str) -> pl.Expr:
    at, key = pl.int_range(pl.len()), pl.col(group)
    return pl.when(key.ne_missing(key.shift(-1))).then(at).backward_fill() - at


FORMAT = Tracebacks()
