"""What the probes recorded: races, stray pages, the streams of hooks, and cache scenarios."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from logscope_parsers.schemas.probes import CanaryStep, Race, Recording, Scenario

if TYPE_CHECKING:  # probes print these values on machines that have no store
    from logscope.runs.catalog import Arm
    from logscope.store.snapshot import Snapshot


class HookStream(NamedTuple):
    """A row of `queries/hook_streams.sql`."""

    device: str
    stream: int | None
    thread: str
    calls: int
    arrivals: int
    first_module: str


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


def probes(store: Snapshot, runs: Iterable[str] = ()) -> list[Probed]:
    """The recordings of the runs named, or of all runs; oldest run first."""
    from logscope.runs.catalog import catalog

    return [found for arm in catalog(store).each(runs) for found in probed(store, arm)]


def probed(store: Snapshot, arm: Arm, probe: str | None = None) -> list[Probed]:
    """The arm's recordings, or those of one probe."""
    by_run = store.whole.cached(_by_run)
    return [
        found
        for run in dict.fromkeys(selection.run for selection in arm.selections)
        for epoch, found in by_run.get(run, [])
        if arm.holds(run, epoch) and probe in (None, found.recording.probe)
    ]


def canary_steps(store: Snapshot, found: Probed, most: int = 2000) -> list[Any]:
    """For a chart: step, expected, changed, stray and outside (all counts) of the `most` steps
    nearest the first alarm."""
    return store.rows(
        """FROM (
            SELECT step, expected, changed, len(stray) AS stray, len(outside) AS outside
            FROM canary_steps WHERE run = $run AND path = $path
            ORDER BY abs(line_no - $middle) LIMIT $most
        ) ORDER BY step""",
        run=found.run,
        path=found.path,
        middle=found.alarms[0].line_no if found.alarms else 0,
        most=most,
    )


def _by_run(store: Snapshot) -> dict[str, list[tuple[int | None, Probed]]]:
    if not store.holds("probe_recordings"):
        return {}

    def grouped(table: str, query: str | None = None) -> dict[int, list[Any]]:
        by_source: dict[int, list[Any]] = {}
        if store.holds(table):
            for row in store.query(query) if query else store.rows(f"FROM {table} ORDER BY pos"):
                by_source.setdefault(row.source_id, []).append(row)
        return by_source

    races, scenarios = grouped("races"), grouped("cache_scenarios")
    alarms, hooks = grouped("canary_steps", "canary_alarms"), grouped("hook_calls", "hook_streams")
    by_run: dict[str, list[tuple[int | None, Probed]]] = {}
    for row in store.rows("FROM probe_recordings ORDER BY ts, path"):
        source = row.source_id
        found = Probed(
            row.run,
            row.path,
            _values(Recording, [row])[0],
            races=sorted(_values(Race, races.get(source)), key=lambda race: not race.certain),
            alarms=_values(CanaryStep, alarms.get(source)),
            alarm_count=alarms[source][0].alarms if source in alarms else 0,
            hooks=_values(HookStream, hooks.get(source)),
            scenarios=_values(Scenario, scenarios.get(source)),
        )
        by_run.setdefault(row.run, []).append((row.epoch, found))
    return by_run


def _values(kind: Any, rows: list[Any] | None) -> list[Any]:
    return [kind(*(getattr(row, name) for name in kind._fields)) for row in rows or ()]
