"""Rejoins lines that a terminal wrapped, and reports lines cut so short that no format knows them."""

import polars as pl

from logscope_parsers.frames import Output
from logscope_parsers.reading.masking import mask
from logscope_parsers.registry import KEY_RECORDS
from logscope_parsers.text.prefixes import read_prefixes

_head, _message = pl.col("head"), pl.col("message")
_BODY = _head.fill_null("") + _message
_PLACE = ("row", "source_id", "line_no", "ts", "tag", "rank")
# The start of a logger's prefix, with nothing after it.
_CUT_PREFIX = (
    r"^(?:\[2(?:0[0-9]{0,2}|0[0-9]{2}-[0-9 :.A-Z_-]*\]?)?"
    r"|(?:INFO|WARNING|ERROR) [0-9]{2}-[0-9 :]{0,12}(?:\[[a-z0-9_./:]*\]?)?)$"
)
_OPENS_LINE = r"^\[20[0-9]{2}-"
_SHORT_BYTES = 90
_STUBS = {
    record.opening[:length]: record.name
    for record in KEY_RECORDS
    for length in range(1, len(record.opening))
}
_BEGUN = "^(?:" + "|".join(pl.escape_regex(record.opening) for record in KEY_RECORDS) + ")"
# One quick search leaves few lines for the exact tests.
_MAYBE_STUB = f"^(?:{'|'.join(map(pl.escape_regex, _STUBS))}|)$|{_CUT_PREFIX}"
_WHOLE = "^(?:" + "|".join(record.whole for record in KEY_RECORDS) + ")$"


def rejoin(lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series | None]:
    """The lines with each wrapped one whole in its first row, and which of them were joined.

    A width is proven for a piece when joining at it makes a whole record of a cut one.
    """
    heads = lines.get_column("head")
    if not heads.null_count():
        return lines, None
    goes_on = (_head.is_null() & _follows()).shift(-1, fill_value=False)
    ends = lines.select("piece", "head", "message", goes_on=goes_on).filter("goes_on")
    ends = ends.filter(_message.str.contains(f"{_MAYBE_STUB}|{_BEGUN}"))
    if ends.is_empty():
        return lines, None
    cut = ends.filter(_is_stub() | (_message.str.contains(_BEGUN) & ~_message.str.contains(_WHOLE)))
    if cut.is_empty():
        return lines, None
    widths = cut.group_by("piece").agg(width=_BODY.str.len_chars().mode().min())
    wrapped = _chains(lines.join(widths, "piece", "left", maintain_order="left"))
    records = read_prefixes(wrapped.select("piece", "rows", "body"))
    is_whole = _message.str.contains(_WHOLE)
    # A line that was cut, not wrapped, must not take the unrelated line after it for its end.
    is_other = ~_message.str.contains(_BEGUN)
    records = records.filter(is_whole.any().over("piece"), is_whole | is_other)
    return (lines, None) if records.is_empty() else _write_back(lines, records)


def _follows() -> pl.Expr:
    """Whether a line comes right after the one before it here, and from the same writer."""
    same = (pl.col(name) == pl.col(name).shift() for name in ("piece", "tag"))
    return pl.all_horizontal(pl.col("row").diff() == 1, *same).fill_null(False)


def _is_stub() -> pl.Expr:
    short = _message.str.len_bytes() < _SHORT_BYTES
    # vLLM's process tag is a prefix by itself, so a cut prefix may follow a whole one.
    cut_message = _head.is_not_null() & _message.is_in([*_STUBS, ""])
    return short & (cut_message | _message.str.contains(_CUT_PREFIX))


def _chains(lines: pl.DataFrame) -> pl.DataFrame:
    """Each line of exactly `width` characters, with the lines that continue it."""
    is_full = (_BODY.str.len_chars() == pl.col("width")).shift().fill_null(False)
    continues = is_full & _follows() & _head.is_null() & ~_message.str.contains(_OPENS_LINE)
    return (
        lines.with_row_index("at")
        .group_by((~continues).cum_sum().alias("chain"), maintain_order=True)
        .agg(pl.col("piece").first(), rows="at", body=_BODY.str.join(""))
        .filter(pl.col("rows").list.len() > 1)
    )


def _write_back(lines: pl.DataFrame, records: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    rows = records.get_column("rows")
    firsts = rows.list.first()
    # A secret may have been wrapped too, and so have escaped the masking of its lines.
    whole = [text if done else mask(text) for text, done in _with_wholeness(records)]
    messages = lines.get_column("message").clone().scatter(rows.explode(), "")
    columns = [messages.scatter(firsts, whole)]
    for name in ("head", "ts", "rank", "process", "engine"):
        old = lines.get_column(name)
        new = records.get_column(name).fill_null(old.gather(firsts))
        columns.append(old.clone().scatter(firsts, new))
    joined = pl.repeat(False, lines.height, eager=True).scatter(rows.explode(), True)
    return lines.with_columns(columns), joined


def _with_wholeness(records: pl.DataFrame) -> list[tuple[str, bool]]:
    return records.select(_message, whole=_message.str.contains(_WHOLE)).rows()


def stubs(lines: pl.DataFrame) -> Output:
    """Problems for the lines that end within their prefix, or within a key record's first words."""
    maybe = lines.get_column("message").str.contains(_MAYBE_STUB)
    if not maybe.any() or (found := lines.filter(maybe).filter(_is_stub())).is_empty():
        return
    # A message may rightly begin with a line break, but not one after another as time passes.
    is_bare = _message == ""
    again = is_bare & is_bare.shift() & _follows() & (pl.col("ts") != pl.col("ts").shift())
    record = _message.replace_strict(_STUBS, default="unknown")
    yield (
        "problems",
        found.filter(~is_bare | again).select(
            *_PLACE,
            item=pl.lit(0, pl.Int32),
            kind=pl.lit("torn"),
            message=pl.lit("a line that is cut within its first words"),
            extra=pl.struct(record=record).struct.json_encode(),
        ),
    )
