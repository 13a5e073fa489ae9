"""Which run is judged, and against which, when the user does not say."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from logscope.errors import LogscopeError
from logscope.runs import names
from logscope.runs.catalog import Arm, Catalog, Run, catalog
from logscope.runs.jobs import earlier_runs, job_of, night_of
from logscope.runs.relations import relation
from logscope.runs.settings import differences
from logscope.sequences import grouped
from logscope.store.snapshot import Selection, Snapshot

Merit = Callable[[Arm], float]

_COPIED_TOGETHER_NS = 60 * 10**9
_LAST_NIGHTS = 8


class _File(NamedTuple):
    run: str
    path: str
    mtime_ns: int


def candidate(store: Snapshot) -> Run | None:
    """The run to judge: the last launch of a server, however early it died; else the newest run."""
    known = catalog(store)
    run = last_launch(store) or next(reversed(known.runs.values()), None)
    return run and named_candidate(known, run)


def last_launch(store: Snapshot) -> Run | None:
    """The newest run with a server log, unless a later launch died before a server's first line."""
    known = catalog(store)
    if not (server := newest(known, ["server"])):
        return None
    unstarted = (run for run in reversed(known.runs.values()) if _is_unstarted(store, run, server))
    return next((run for run in unstarted if _may_follow(store, run, server)), server)


def _is_unstarted(store: Snapshot, run: Run, server: Run) -> bool:
    """Whether the run holds only a log, or nothing, or has a log filed as the server's log is."""
    if set(run.kinds) <= {"log"}:
        return True
    if "log" not in run.kinds:
        return False
    places = {
        names.place_among_siblings(boot.path) for boot in catalog(store).arm(server.run).boots
    }
    return any(names.place_among_siblings(file.path) in places for file in _files(store, run))


def _may_follow(store: Snapshot, run: Run, server: Run) -> bool:
    """Whether a run came after a server's. One with no times did, unless it is shown to be older."""
    if run.first_ts:
        return run.position > server.position
    if names.names_a_baseline(run.run) and not run.baseline:
        return False
    day, served = names.date_in(run.run), names.date_in(server.run)
    if day and (served := served or (server.first_ts and server.first_ts.date())):
        return day >= served
    # A log's clock may be in any zone, so a file's time is compared only with another file's.
    mine, theirs = (
        max((f.mtime_ns for f in _files(store, one)), default=0) for one in (run, server)
    )
    return mine >= theirs - _COPIED_TOGETHER_NS


def _files(store: Snapshot, run: Run) -> list[_File]:
    return store.whole.cached(_files_by_run).get(run.run, [])


def _files_by_run(store: Snapshot) -> dict[str, list[_File]]:
    sql = "SELECT DISTINCT s.run, s.path, f.mtime_ns FROM spans s JOIN sources f USING (source_id)"
    return grouped(store.select(_File, sql), lambda file: file.run)


def named_candidate(catalog: Catalog, run: Run) -> Run:
    """The run itself or, if others name it as their baseline, the newest of those, and so on."""
    seen = {run.run}
    while later := [one for one in catalog.naming.get(run.run, []) if one.run not in seen]:
        run = later[-1]
        seen.add(run.run)
    return run


def newest(
    catalog: Catalog, kinds: Collection[str], also: Callable[[Arm], bool] | None = None
) -> Run | None:
    """The newest run that holds any of these kinds of source."""
    holding = (run for run in reversed(catalog.runs.values()) if set(run.kinds) & set(kinds))
    return next((run for run in holding if not also or also(catalog.arm(run.run))), None)


def replicas(catalog: Catalog, run: Run) -> list[Run]:
    """The run, and those of its config that overlap it in time; newest first."""
    return [
        other
        for other in reversed(catalog.runs.values())
        if other == run or (_are_replicas(run, other) and other.run not in catalog.naming)
    ]


def _are_replicas(one: Run, other: Run) -> bool:
    if not (one.first_ts and one.last_ts and other.first_ts and other.last_ts):
        return False
    servers = "server" in one.kinds and "server" in other.kinds
    overlap = one.first_ts < other.last_ts and other.first_ts < one.last_ts
    return servers and overlap and one.config_digest == other.config_digest


def stated_baseline(catalog: Catalog, arm: Arm) -> Arm | None:
    """The baseline that run.toml names."""
    names = {run.baseline for run in arm.runs if run.baseline}
    try:
        return catalog.arm(sorted(names)) if names else None
    except LogscopeError as error:
        raise LogscopeError(
            f"The baseline that the run.toml of {arm} names is missing. {error} "
            "To judge against another, give --baseline."
        ) from None


def earlier_arms(
    store: Snapshot, arm: Arm, kinds: Collection[str], among: Collection[str] | None = None
) -> list[Arm]:
    """What could be the arm's baseline, oldest first: earlier related runs, then its own epochs.

    Within a job, the job's order says which runs are earlier, since a night may be run again later.
    If `among` names some runs, only they and the last few of the job are considered.
    """
    known = catalog(store)
    first = min(arm.runs, key=lambda run: run.position)
    candidates = {run.run for run in known.naming.get(first.run, [])}
    job, nights = job_of(store, first.run), earlier_runs(store, known.arm(first.run))
    runs = list(known.runs.values() if among is None else map(known.runs.__getitem__, among))
    others = [r for r in runs if r.position < first.position and r.run not in job.days]
    others.sort(key=lambda run: run.position)
    if among is not None:
        places = {night_of(store, run.run) for run in runs if run.run in job.days}
        places.update(range(len(nights))[-_LAST_NIGHTS:])
        nights = [nights[at] for at in sorted(places) if at < len(nights)]
    found = [
        known.arm(run.run)
        for run in (*others, *nights)
        if run.run not in arm.epochs
        and set(run.kinds) & set(kinds)
        and not _are_replicas(run, first)
        and run.run not in candidates
    ]
    epoch = min(s.epoch or 1 for s in arm.selections if s.run == first.run)
    found += [known.arm([Selection(first.run, earlier)]) for earlier in range(1, epoch)]
    return [
        other for other in found if other.runs[0].run in job.days or relation(store, other, arm)
    ]


def best_baseline(
    catalog: Catalog, arm: Arm, candidates: list[Arm], merits: Iterable[Merit]
) -> Arm | None:
    """Narrow by each merit in turn, then by fewest config differences; then take the newest."""
    for merit in merits:
        if len(candidates) > 1:
            scores = [merit(candidate) for candidate in candidates]
            best = max(scores)
            candidates = [c for c, score in zip(candidates, scores, strict=True) if score == best]
    newest_of_config: dict[object, Arm] = {}
    for other in reversed(candidates):
        newest_of_config.setdefault(_config_key(other), other)
    nearest = list(newest_of_config.values())
    if len(nearest) > 1:
        config = catalog.config(arm)
        nearest.sort(key=lambda other: len(differences(catalog.config(other), config)))
    return nearest[0] if nearest else None


def _config_key(arm: Arm) -> object:
    """Equal for arms of one config. A run's digest says nothing of a single epoch."""
    if any(selection.epoch for selection in arm.selections):
        return arm.selections
    return tuple(run.config_digest for run in arm.runs), frozenset(b.role for b in arm.boots)
