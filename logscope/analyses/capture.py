"""Which batch sizes replay a CUDA graph, which run eagerly, and what that costs."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from math import exp
from typing import TYPE_CHECKING, Any, NamedTuple

from logscope.analyses.by_run import arm_rows
from logscope.evidence import Evidence
from logscope.runs.catalog import Arm, Boot, catalog
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase

if TYPE_CHECKING:
    from logscope.analyses.metrics.passes import Passes

# Where samples come from: the table that must hold rows, the query, and what a sample is called.
# An arm uses the first that shows a flag, for lines (1 step in 40) and steps must never be pooled.
_ORIGINS = (
    ("decode_batches", "capture_samples", "sample"),
    ("graph_counts", "capture_table_samples", "step"),
    ("steps", "capture_trace_samples", "traced step"),
)
COLUMNS = {
    "run": str,
    "batch_size": int,
    "captured": int,
    "eager": int,
    "ratio": float,
    "unknown": int,
    "step_ms": float,
}


class Samples(NamedTuple):
    """The decode steps of one boot, epoch, size, flag and phase."""

    run: str
    epoch: int | None
    boot_id: int | None
    batch_size: int | None
    cuda_graph: bool | None
    warm_up: bool
    samples: int
    path: str
    line_no: int
    first_ts: datetime | None
    last_ts: datetime | None
    timed: int = 0
    timed_log_step: float | None = 0.0
    steady: int = 0
    steady_log_step: float | None = 0.0

    def first(self, note: str) -> Evidence:
        return Evidence(self.path, self.line_no, note)


class Size(NamedTuple):
    batch_size: int
    captured: int
    eager: int
    unknown: int  # lines with no graph flag
    step_s: float | None

    @property
    def ratio(self) -> float | None:
        return self.captured / (self.captured + self.eager) if self.captured + self.eager else None


class Capture(NamedTuple):
    """What an arm shows of graph use."""

    arm: Arm
    rows: list[Samples]  # in order of first appearance
    unit: str
    passes: "Passes | None" = None  # exact totals, if the server was scraped

    @property
    def boots(self) -> list[Boot]:
        """The boots that decode. A prefill server has no decode graphs, by design."""
        decoding = {row.boot_id for row in self.rows}
        return [b for b in self.arm.boots if b.role != "prefill" or b.boot_id in decoding]

    @property
    def listed_ceiling(self) -> int | None:
        return max((b.captured_max_bs for b in self.boots if b.captured_max_bs), default=None)

    @property
    def ceiling(self) -> int | None:
        """The end of the captured list, else the largest size seen captured."""
        return self.listed_ceiling or largest(row for row in self.rows if row.cuda_graph)

    @property
    def open_ended(self) -> bool:
        """Whether the ceiling is only the largest size that the load happened to reach."""
        return bool(self.ceiling and not self.listed_ceiling and not self.above_ceiling)

    @property
    def disabled(self) -> bool:
        return bool(self.boots) and all(boot.graph_mode == "off" for boot in self.boots)

    @property
    def piecewise(self) -> bool:
        return bool(self.boots) and all(boot.graph_mode == "piecewise" for boot in self.boots)

    @property
    def sizes(self) -> list[Size]:
        by_size = grouped(self.rows, lambda row: row.batch_size)
        sizes = sorted(size for size in by_size if size is not None)
        return [_size(size, by_size[size]) for size in sizes]

    def unseen(self, most: int) -> list[tuple[int, int]]:
        """The ranges of sizes up to `most` that have no sample."""
        seen = sorted({r.batch_size for r in self.rows if r.batch_size and r.batch_size <= most})
        edges = zip([0, *seen], [*seen, most + 1], strict=True)
        return [(low + 1, high - 1) for low, high in edges if high - low > 1]

    @property
    def above_ceiling(self) -> list[Samples]:
        ceiling = self.ceiling
        return [r for r in self.rows if ceiling and r.batch_size and r.batch_size > ceiling]


def _size(batch_size: int, rows: list[Samples]) -> Size:
    captured, eager, unknown = (
        total(row for row in rows if row.cuda_graph is flag) for flag in (True, False, None)
    )
    return Size(batch_size, captured, eager, unknown, step_time(rows))


def total(rows: Iterable[Samples]) -> int:
    return sum(row.samples for row in rows)


def largest(rows: Iterable[Samples]) -> int | None:
    return max((row.batch_size for row in rows if row.batch_size), default=None)


def step_time(rows: Iterable[Samples]) -> float | None:
    """The geometric mean of seconds a step: of steady lines, or else of all that follow no gap."""
    rows = list(rows)
    if steady := sum(row.steady for row in rows):
        return exp(sum(row.steady_log_step or 0 for row in rows) / steady)
    if timed := sum(row.timed for row in rows):
        return exp(sum(row.timed_log_step or 0 for row in rows) / timed)
    return None


def capture(store: Snapshot, arm: Arm) -> Capture:
    if "metrics" not in arm.kinds:
        return _sampled(store, arm)
    from logscope.analyses.metrics.passes import passes

    return _sampled(store, arm)._replace(passes=passes(store, arm))


def _sampled(store: Snapshot, arm: Arm) -> Capture:
    flagless = []
    for table, query, unit in _ORIGINS:
        if store.holds(table):
            rows = _without_false_replays(arm_rows(store, Samples, query, arm), arm)
            if any(row.cuda_graph is not None for row in rows):
                return Capture(arm, rows, unit)
            flagless += [Capture(arm, rows, unit)] if rows else []
    return flagless[0] if flagless else Capture(arm, [], _ORIGINS[0][2])


def _without_false_replays(rows: list[Samples], arm: Arm) -> list[Samples]:
    """Count a step as eager if its server reports replays while it runs every operation eagerly."""
    eager = {
        boot.boot_id
        for boot in arm.boots
        if boot.graphs_off_by and phrase("replays_eagerly").search(boot.graphs_off_by)
    }
    return [row._replace(cuda_graph=False) if row.boot_id in eager else row for row in rows]


def captures(store: Snapshot, runs: Sequence[str] = ()) -> list[Capture]:
    """The graph use of each run named; with no names, of each that has a server or samples."""
    found = [capture(store, arm) for arm in catalog(store).each(runs)]
    return [one for one in found if runs or one.arm.boots or one.rows or one.passes] or found


def records(found: Iterable[Capture]) -> list[dict[str, Any]]:
    """The public form: one row per run and batch size."""
    return [
        {
            "run": str(one.arm),
            "batch_size": size.batch_size,
            "captured": size.captured,
            "eager": size.eager,
            "ratio": size.ratio,
            "unknown": size.unknown,
            "step_ms": size.step_s and round(size.step_s * 1000, 3),
        }
        for one in found
        for size in one.sizes
    ]


class _EagerPairs(NamedTuple):
    run: str
    epoch: int
    batch_size: int | None
    pairs: int


def eager_pairs(store: Snapshot, arm: Arm, most: int) -> int:
    """How often an eager line followed another, both at sizes up to `most`."""
    rows = arm_rows(store, _EagerPairs, "eager_pairs", arm)
    return sum(row.pairs for row in rows if row.batch_size and row.batch_size <= most)
