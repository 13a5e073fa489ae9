"""What the probes recorded: races, stray pages, the streams of hooks, and cache scenarios."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar, get_type_hints

from logscope.queries import load
from logscope_parsers.schemas.probes import CanaryStep, Race, Recording, Scenario

if TYPE_CHECKING:  # probes print these values on machines that have no store
    from logscope.runs.catalog import Arm
    from logscope.store.snapshot import Snapshot


T = TypeVar("T")

MOST_CANARY_STEPS = 2000


class HookStream(NamedTuple):
    """A row of `queries/hook_streams.sql`."""

    device: str
    stream: int | None
    thread: str
    calls: int
    arrivals: int
    first_module: str


class CanaryCounts(NamedTuple):
    """How many pages each field of a `CanaryStep` holds, for a chart."""

    step: int
    expected: int
    changed: int
    stray: int


class _RecordingFile(NamedTuple):
    run: str
    epoch: int | None
    path: str
    source_id: int
    alarm_count: int


class Probed(NamedTuple):
    """One recording. `recording.probe` says which of the other fields it fills."""

    run: str
    path: str
    recording: Recording
    races: Sequence[Race] = ()  # the certain ones first
    alarms: Sequence[CanaryStep] = ()  # the first hundred
    alarm_count: int = 0
    hooks: Sequence[HookStream] = ()
    scenarios: Sequence[Scenario] = ()


def probed(store: Snapshot, arm: Arm, probe: str | None = None) -> list[Probed]:
    """The arm's recordings, or those of one probe."""
    from logscope.analyses.by_run import arm_rows

    if not store.holds("probe_recordings"):
        return []
    files = arm_rows(store, _RecordingFile, "probe_files", arm)
    found = (_probed(store.whole, file) for file in files)
    return [one for one in found if probe in (None, one.recording.probe)]


def canary_steps(store: Snapshot, found: Probed) -> list[CanaryCounts]:
    """The steps nearest the first alarm."""
    return store.select(
        CanaryCounts,
        """FROM (
            SELECT step, expected, changed, len(stray) AS stray
            FROM canary_steps WHERE run = $run AND path = $path
            ORDER BY abs(line_no - $middle) LIMIT $most
        ) ORDER BY step""",
        run=found.run,
        path=found.path,
        middle=found.alarms[0].line_no if found.alarms else 0,
        most=MOST_CANARY_STEPS,
    )


def _probed(store: Snapshot, file: _RecordingFile) -> Probed:
    def rows(row: type[T], table: str, query: str = "") -> list[T]:
        return store.cached(_by_source, row, table, query).get((file.source_id,), [])

    return Probed(
        file.run,
        file.path,
        rows(Recording, "probe_recordings")[0],
        races=sorted(rows(Race, "races"), key=lambda race: not race.certain),
        alarms=rows(CanaryStep, "canary_steps", "canary_alarms"),
        alarm_count=file.alarm_count,
        hooks=rows(HookStream, "hook_calls", "hook_streams"),
        scenarios=rows(Scenario, "cache_scenarios"),
    )


def _by_source(
    store: Snapshot, row: type[T], table: str, query: str
) -> dict[tuple[int, ...], list[T]]:
    columns = ", ".join(get_type_hints(row))
    sql = load(query) if query else f"SELECT source_id, {columns} FROM {table} ORDER BY pos"
    return store.select_by(["source_id"], row, sql) if store.holds(table) else {}
