"""Lines that an engine writes for every step, as rows of `decode_batches` and `prefill_batches`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from logscope_parsers.formats import Context, Samples
from logscope_parsers.frames import Output

PLACE = ("row", "source_id", "line_no", "item", "ts", "tag", "rank")


@dataclass(frozen=True)
class StepFormat:
    """No such line says whether the step replayed a graph, so `cuda_graph` is null.

    `read` gets the struct of the pattern's named groups. It gives `iteration`, `prefills`,
    `prefill_tokens`, `decodes`, `decode_tokens`, `step_ms`, `token_usage` and `rank`.
    """

    name: str
    engine: str
    trigger: str
    pattern: str
    read: Callable[[pl.Expr], Mapping[str, pl.Expr]]
    samples: Samples

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        groups = hits.get_column("message").str.extract_groups(f"^(?:{self.pattern})")
        steps = hits.select(*PLACE, "message", groups=groups)
        steps = steps.with_columns(**self.read(pl.col("groups")), engine=pl.lit(self.engine))
        steps = steps.drop("message", "groups")
        prefills, decodes, step_ms = pl.col("prefills"), pl.col("decodes"), pl.col("step_ms")
        # With draft tokens in the step, the line does not say how many were kept.
        timed = (step_ms > 0) & (pl.col("decode_tokens") == decodes)
        yield (
            "decode_batches",
            steps.filter(prefills == 0, decodes > 0).with_columns(
                batch_size=decodes, throughput=pl.when(timed).then(decodes * 1000 / step_ms)
            ),
        )
        yield (
            "prefill_batches",
            steps.filter(prefills > 0).with_columns(
                batch_size=prefills, new_tokens="prefill_tokens", running=decodes
            ),
        )


def whole(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


def decimal(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)
