"""TensorRT-LLM's line prefix: `[12/07/2025-00:20:58] [TRT-LLM] [I] `, with a rank on either side."""

from datetime import datetime

import polars as pl

from logscope_parsers.formats import Prefix

_STAMP = "[0-9]{2}/[0-9]{2}/[0-9]{4}-[0-9]{2}:[0-9]{2}:[0-9]{2}"


def _read(groups: pl.Expr) -> dict[str, pl.Expr]:
    field = groups.struct.field
    return {
        "ts": field("stamp").str.to_datetime("%m/%d/%Y-%H:%M:%S", time_unit="us", strict=False),
        "rank": "rank" + pl.coalesce(field("before"), field("after")),
        "engine": pl.when(field("stamp").is_not_null()).then(pl.lit("trtllm")),
    }


PREFIX = Prefix(
    name="trtllm",
    pattern=rf"\[(?P<stamp>{_STAMP})\] \[TRT-LLM\] (?:\[(?:RANK|MPI_Rank) (?P<before>[0-9]+)\] )?"
    r"\[[VDIWEF]\](?: \[[a-z_]+ *\])?(?: ?\[RANK (?P<after>[0-9]+)\])? ?",
    glued=rf"\[{_STAMP}\] \[TRT-LLM\] ",
    read=_read,
    samples={
        "[12/07/2025-03:04:05] [TRT-LLM] [I] ": {
            "ts": datetime(2025, 12, 7, 3, 4, 5),
            "rank": None,
        },
        "[12/07/2025-03:04:05] [TRT-LLM] [RANK 2] [E] ": {"rank": "rank2", "engine": "trtllm"},
        "[12/07/2025-03:04:05] [TRT-LLM] [MPI_Rank 1] [W] ": {"rank": "rank1"},
        "[12/07/2025-03:04:05] [TRT-LLM] [I] [_torch][RANK 3] ": {"rank": "rank3"},
        "[12/07/2025-03:04:05] [TRT-LLM] [I] [serve] [RANK 0] ": {"rank": "rank0"},
    },
)
