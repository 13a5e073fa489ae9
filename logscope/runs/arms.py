"""Boots and runs as readers see them, and arms: the runs that a user names for one side."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from logscope.evidence import Evidence
from logscope.runs.settings import model_name
from logscope.sequences import grouped
from logscope.store.snapshot import Selection


class Boot(NamedTuple):
    """A row of `boots`, where the columns are documented."""

    run: str
    boot_id: int
    epoch: int
    last_epoch: int
    engine: str
    role: str | None
    model: str | None
    first_ts: datetime | None
    last_ts: datetime | None
    ready_ts: datetime | None
    started: bool
    ambiguous: bool
    path: str
    line_no: int
    tp_size: int | None
    dp_size: int | None
    pp_size: int | None
    ep_size: int | None
    world_size: int | None
    nnodes: int | None
    nodes: list[int]
    ranks: list[str]
    dp_attention: bool | None
    graph_mode: str | None
    configured_graph_mode: str | None
    graphs_off_by: str | None
    mode_path: str
    mode_line_no: int
    prefill_graphs: bool | None
    captured_sizes: list[int] | None
    captured_max_bs: int | None
    captured_path: str | None
    captured_line_no: int | None
    capture_unfinished: bool
    padding: bool | None
    stray_eager: str | None
    tokens_per_request: int | None
    max_running: int | None
    watchdog_timeout_s: float | None

    def start(self, note: str = "start-up") -> Evidence:
        return Evidence(self.path, self.line_no, note)

    @property
    def captured_list(self) -> Evidence:
        """The line that lists the captured sizes, or else the start of the boot."""
        if self.captured_path and self.captured_line_no:
            return Evidence(self.captured_path, self.captured_line_no, "captured list")
        return self.start()


class Run(NamedTuple):
    """A row of `runs`."""

    run: str
    position: int
    reason: str
    kinds: list[str]
    first_ts: datetime | None
    last_ts: datetime | None
    restarts: list[datetime]
    utc_offset_s: int | None
    baseline: str | None
    aliases: list[str]
    config_digest: str
    stated_job: str | None = None

    @property
    def epochs(self) -> int:
        return len(self.restarts) + 1


@dataclass(frozen=True)
class Arm:
    """One side of a comparison: only the runs named, never others that share their config."""

    selections: tuple[Selection, ...]
    runs: tuple[Run, ...]
    boots: tuple[Boot, ...]

    def __hash__(self) -> int:
        """An arm can be the key of a cache, at a cost that does not grow with its runs."""
        return hash((len(self.selections), self.selections[:1]))

    def __str__(self) -> str:
        return ", ".join(map(str, self.selections))

    @cached_property
    def run_names(self) -> list[str]:
        """Each run once, though the arm may name several of its epochs."""
        return list(dict.fromkeys(selection.run for selection in self.selections))

    @cached_property
    def kinds(self) -> set[str]:
        return {kind for run in self.runs for kind in run.kinds}

    @cached_property
    def models(self) -> set[str]:
        """The models' names without their folders, which differ between machines."""
        return {model_name(boot.model) for boot in self.boots if boot.model}

    @cached_property
    def dp_sizes(self) -> set[int]:
        """The numbers of data-parallel ranks that decode, where the logs give them."""
        return {boot.dp_size for boot in self.boots if boot.dp_size and boot.role != "prefill"}

    @cached_property
    def last_boots(self) -> list[Boot]:
        """The boots that were running at the end of each selection."""
        ends: dict[str, list[int]] = {}
        for selection, run in zip(self.selections, self.runs, strict=True):
            ends.setdefault(run.run, []).append(selection.epoch or run.epochs)
        return [
            boot
            for boot in self.boots
            if any(boot.epoch <= epoch <= boot.last_epoch for epoch in ends[boot.run])
        ]

    def holds(self, run: str, epoch: int | None) -> bool:
        return not self.epochs.get(run, set()).isdisjoint((None, epoch))

    @cached_property
    def epochs(self) -> dict[str, set[int | None]]:
        """The epochs that are named of each run. None stands for the whole run."""
        by_run = grouped(self.selections, lambda selection: selection.run)
        return {run: {one.epoch for one in own} for run, own in by_run.items()}
