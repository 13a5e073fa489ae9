"""SGLang's line prefix: `[date time.ms LABELS] `."""

from datetime import datetime

import polars as pl

from logscope_parsers.formats import Prefix
from logscope_parsers.schemas import NO_YEAR


def _read(groups: pl.Expr) -> dict[str, pl.Expr]:
    field = groups.struct.field
    seconds = (field("date").fill_null(f"{NO_YEAR}-01-01 ") + field("time")).str.to_datetime(
        "%Y-%m-%d %H:%M:%S", time_unit="us", strict=False
    )
    fraction = field("fraction").str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    labels = field("labels").str.replace(" PID[0-9]+", "").str.strip_chars_start()
    return {
        "ts": seconds + pl.duration(microseconds=fraction),
        "rank": pl.when(labels != "").then(labels),
        # Other loggers print a bare bracketed time too; only SGLang adds such labels.
        "engine": pl.when(field("labels") != "").then(pl.lit("sglang")),
    }


_DATE, _TIME = "[0-9]{4}-[0-9]{2}-[0-9]{2} ", "[0-9]{2}:[0-9]{2}:[0-9]{2}"
_LABELS = "(?: [A-Z_]+[0-9]+)*"

PREFIX = Prefix(
    name="sglang",
    pattern=rf"\[(?P<date>{_DATE})?(?P<time>{_TIME})(?:[.,](?P<fraction>[0-9]{{1,6}}))?"
    rf"(?P<labels>{_LABELS})\] ",
    glued=rf"\[20[0-9]{{2}}-[0-9]{{2}}-[0-9]{{2}} {_TIME}(?:\.[0-9]{{3}})?{_LABELS}\] ",
    read=_read,
    samples={
        "[2026-01-02 03:04:05] ": {"ts": datetime(2026, 1, 2, 3, 4, 5), "rank": None},
        "[2026-01-02 03:04:05.250 DP1 ATTN_CP0 TP4 PID77] ": {
            "ts": datetime(2026, 1, 2, 3, 4, 5, 250_000),
            "rank": "DP1 ATTN_CP0 TP4",
        },
        "[03:04:05 TP0] ": {"ts": datetime(NO_YEAR, 1, 1, 3, 4, 5), "rank": "TP0"},
    },
)
