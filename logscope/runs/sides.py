"""Pairs the runs whose names say which is the candidate and which its baseline, such as `candidate`
and `release`. A CI job may run them in either order, or on machines in different time zones."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from logscope.runs import names


class _Run(Protocol):
    @property
    def run(self) -> str: ...
    @property
    def baseline(self) -> str | None: ...
    @property
    def first_ts(self) -> datetime | None: ...
    @property
    def last_ts(self) -> datetime | None: ...


def later_baselines(runs: Sequence[_Run], models: Mapping[str, set[str]]) -> dict[str, str]:
    """For each candidate that names no baseline, the one that did not end before it began.

    `runs` are oldest first. An earlier baseline needs no pairing, since it is picked anyway.
    """
    return {
        candidate.run: baseline.run
        for candidate, baseline in _pairs(runs)
        if not (candidate.baseline or baseline.baseline)
        and _overlaps_or_follows(baseline, candidate)
        and _may_share_a_model(models.get(candidate.run), models.get(baseline.run))
    }


def _pairs(runs: Sequence[_Run]) -> Iterator[tuple[_Run, _Run]]:
    """Names that differ only in their side; or the only baseline, and the newest candidate."""
    baselines = [run for run in runs if names.names_a_baseline(run.run)]
    candidates = [run for run in runs if baselines and names.names_a_candidate(run.run)]
    namesakes = {names.without_side(run.run): run for run in baselines}
    twins = [(run, namesakes.get(names.without_side(run.run))) for run in candidates]
    yield from ((run, twin) for run, twin in twins if twin)
    if len(baselines) == 1 and candidates:
        candidate, baseline = candidates[-1], baselines[0]
        same_subject = names.job_name(baseline.run) in ("", names.job_name(candidate.run))
        if same_subject and not names.date_in(baseline.run):
            yield candidate, baseline


def _overlaps_or_follows(baseline: _Run, candidate: _Run) -> bool:
    return bool(baseline.last_ts and candidate.first_ts and baseline.last_ts >= candidate.first_ts)


def _may_share_a_model(one: set[str] | None, other: set[str] | None) -> bool:
    return not (one and other) or bool(one & other)
