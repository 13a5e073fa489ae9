"""The runs of a store that most need a look: they ended in a fault, and no run has followed them."""

from collections.abc import Iterator
from itertools import islice

from logscope.analyses.outcomes import RunOutcome, run_end
from logscope.runs.catalog import Run, catalog
from logscope.runs.jobs import jobs
from logscope.store.snapshot import Snapshot
from logscope.store.views import literal
from logscope_parsers.event_kinds import DEATHS, ROUTINE, TIMEOUTS, Kind

_MOST_JUDGED = 12
_GRAVE = (*DEATHS, *TIMEOUTS, Kind.EXCEPTION, Kind.HEALTH_FAILED)
_HARMLESS = (*(kind for kind in ROUTINE if kind != Kind.REQUEST_FAILED), Kind.SHUTDOWN)


def open_faults(store: Snapshot, most: int, besides: frozenset[str]) -> dict[str, RunOutcome]:
    """Up to `most` such runs `besides` these, newest first.

    Judging every run of a large store takes seconds, so only the likeliest are judged. An empty
    result therefore does not show that the store has no fault.
    """
    known = catalog(store)
    suspects = [run for run in store.cached(_suspects) if run.run not in besides][:_MOST_JUDGED]
    judged = ((run, run_end(store, known.arm(run.run)).outcome) for run in suspects)
    found = islice(((run, outcome) for run, outcome in judged if outcome.is_bad), most)
    return {run.run: outcome for run, outcome in sorted(found, key=lambda one: -one[0].position)}


def _suspects(store: Snapshot) -> list[Run]:
    """Runs with a grave event come first, and within each kind the newest."""
    known = catalog(store)
    grave = _runs_with(store, _GRAVE)
    eventful = _runs_with(store, tuple(kind for kind in Kind if kind not in _HARMLESS))

    def is_suspect(run: Run) -> bool:
        unready = any(boot.started and not boot.ready_ts for boot in known.arm(run.run).boots)
        return run.run in eventful or unready or bool({"responses", "dump"} & set(run.kinds))

    suspects = filter(is_suspect, _unfollowed(store))
    return sorted(suspects, key=lambda run: (run.run not in grave, -run.position))


def _unfollowed(store: Snapshot) -> Iterator[Run]:
    """The newest run of each job, unless another run names it as its baseline."""
    baselines = {run.baseline for run in catalog(store).runs.values()}
    return (job.runs[-1] for job in jobs(store) if job.runs[-1].run not in baselines)


def _runs_with(store: Snapshot, kinds: tuple[Kind, ...]) -> set[str]:
    if not store.holds("events"):
        return set()
    listed = ", ".join(map(literal, kinds))
    return set(store.column(str, f"SELECT DISTINCT run FROM event_rollup WHERE kind IN ({listed})"))
