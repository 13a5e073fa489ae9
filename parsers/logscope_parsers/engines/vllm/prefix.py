"""vLLM's line prefix: `(Worker_TP1 pid=71) INFO 07-18 17:28:15 [core.py:9] `, or either half."""

from datetime import datetime

import polars as pl

from logscope_parsers.formats import Prefix
from logscope_parsers.schemas import NO_YEAR

_OWN_NAMES = "APIServer|ApiServer|EngineCore|VllmWorker|Worker_|DPCoordinator"
_TAG = rf"\((?:(?:{_OWN_NAMES})[A-Za-z0-9_]*(?: rank=[0-9]+)?|Worker|MainProcess) pid=[0-9]+\)"
_LEVEL = "(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)"
_STAMP = "[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}"
_LOCATION = r"(?:[.,][0-9]+)? \[?[A-Za-z0-9_./<>-]+:[0-9]+\]"


def engine_rank(index: pl.Expr) -> pl.Expr:
    """The label of a scheduler. The first has none: it is numbered without data parallelism too."""
    number = index.cast(pl.Int32, strict=False)
    return pl.when(number > 0).then(pl.format("DP{}", number))


def _read(groups: pl.Expr) -> dict[str, pl.Expr]:
    field = groups.struct.field
    # Of two tags on a line, the nearer wrote the text.
    process = pl.coalesce(field("tags"), field("alone")).str.extract(r"\(([^()]+)\) ?$")
    return {
        "ts": (f"{NO_YEAR}-" + field("stamp")).str.to_datetime(
            "%Y-%m-%d %H:%M:%S", time_unit="us", strict=False
        ),
        "rank": pl.coalesce(
            process.str.extract(r"^Worker_((?:[A-Z]+[0-9]+_?)+) ").str.replace_all("_", " "),
            "TP" + process.str.extract(" rank=([0-9]+)"),
            engine_rank(process.str.extract("^EngineCore_(?:DP)?([0-9]+)")),
        ),
        "process": process,
        # Trainers and benchmark clients import vLLM's logger too; only a server has such tags.
        "engine": pl.when(process.str.contains(f"^(?:{_OWN_NAMES})")).then(pl.lit("vllm")),
    }


_AT = datetime(NO_YEAR, 2, 29, 3, 4, 5)

PREFIX = Prefix(
    name="vllm",
    pattern=rf"(?P<tags>(?:{_TAG} )+)?{_LEVEL} (?P<stamp>{_STAMP}){_LOCATION} ?"
    rf"|(?P<alone>(?:{_TAG} ?)+)",
    glued=rf"(?:{_TAG} )?{_LEVEL} {_STAMP}{_LOCATION} ",
    read=_read,
    samples={
        "INFO 02-29 03:04:05 llm_engine.py:7] ": {"ts": _AT, "process": None, "engine": None},
        "(Worker_DP0_TP1_EP1 pid=9) DEBUG 02-29 03:04:05 [v1/worker/a.py:7] ": {
            "ts": _AT,
            "rank": "DP0 TP1 EP1",
            "engine": "vllm",
        },
        "(VllmWorker rank=3 pid=9) ERROR 02-29 03:04:05 [a.py:7] ": {"rank": "TP3"},
        "(VllmWorkerProcess pid=9) ": {"rank": None, "process": "VllmWorkerProcess pid=9"},
        "(EngineCore_DP0 pid=8) ": {"rank": None, "ts": None},
        "(APIServer pid=7) (EngineCore_DP2 pid=8) INFO 02-29 03:04:05 [a.py:7] ": {"rank": "DP2"},
    },
)
