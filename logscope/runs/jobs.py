"""Jobs: the runs of the same thing on different days. docs/history.md gives the rule.

Every run is in exactly one job, which may hold that run alone.
"""

import fnmatch
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple

from logscope.errors import unknown
from logscope.runs.catalog import Arm, Run, catalog
from logscope.runs.relations import layout
from logscope.runs.stamps import STAMP, stamps_in
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot

_NUMBER = re.compile(r"\d+")
_NUMBERED = re.compile(r"(?<![^\W_])\d+(?![^\W_])|\d{4}")  # `412` and `run-412`, but not `tp8`
_SEPARATORS = "-_.+ /#"
_BLANK = re.compile(rf"([{_SEPARATORS}]*){STAMP}[{_SEPARATORS}{STAMP}]*")


class Job(NamedTuple):
    name: str
    runs: tuple[Run, ...]  # oldest first
    days: dict[str, date | None]  # by run: the date in its name, or else the day that it began


class _Place(NamedTuple):
    run: str
    first: str
    last: str


class _Member(NamedTuple):
    run: Run
    above: str  # the folders above `label`, masked
    label: str  # the end of its path that holds its stamps and says what was run
    day: date | None


def jobs(store: Snapshot) -> list[Job]:
    """All jobs, in the order of their names."""
    return store.whole.cached(_in_window if store.window else _jobs)


def job_of(store: Snapshot, run: str) -> Job:
    return store.whole.cached(_jobs_by_run)[run]


def jobs_matching(store: Snapshot, names: Sequence[str] | str) -> list[Job]:
    """The jobs that these names mean. Each is a whole name, a pattern, or the end of a name."""
    by_name = {job.name: job for job in jobs(store)}
    found: list[str] = []
    for name in [names] if isinstance(names, str) else names:
        matching = [name] if name in by_name else fnmatch.filter(by_name, name)
        ending = sorted((other for other in by_name if other.endswith(name)), key=len)
        if not (matching or ending):
            raise unknown("job", name, by_name)
        found += matching or ending[:1]
    return [by_name[name] for name in dict.fromkeys(found)]


def night_of(store: Snapshot, run: str) -> int:
    """The run's place in its job, from 0."""
    return store.whole.cached(_nights)[run]


def earlier_runs(store: Snapshot, arm: Arm) -> Sequence[Run]:
    """The runs of the arm's job that precede all of the arm's, oldest first."""
    job, *others = (job_of(store, run) for run in arm.run_names)
    if any(other is not job for other in others):
        return []
    return job.runs[: min(night_of(store, run) for run in arm.run_names)]


def label_of(store: Snapshot, run: str) -> str:
    """The run's name, with the folders above it as far as the nearest that holds a stamp."""
    return store.whole.cached(_members)[run].label


def _jobs_by_run(store: Snapshot) -> dict[str, Job]:
    return {run.run: job for job in jobs(store) for run in job.runs}


def _nights(store: Snapshot) -> dict[str, int]:
    return {run.run: at for job in jobs(store) for at, run in enumerate(job.runs)}


def _in_window(store: Snapshot) -> list[Job]:
    """A window of time takes runs out of a job, but must not change which job a run is in."""
    held = catalog(store).runs
    found = []
    for job in jobs(Snapshot(store.folder, store.manifest)):
        days = {run: day for run, day in job.days.items() if run in held}
        found.append(Job(job.name, tuple(held[run] for run in days), days))
    return found


def _jobs(store: Snapshot) -> list[Job]:
    members = store.cached(_members).values()
    stated = grouped(
        (one for one in members if one.run.stated_job), lambda one: str(one.run.stated_job)
    )
    found = [([name], _in_order(own)) for name, own in stated.items()]
    alike = grouped((one for one in members if not one.run.stated_job), _words)
    for family in alike.values():
        for place, filed in _by_place(family).items():
            for name, named in _by_numbers(_in_order(filed)):
                for traits, own in _by_deployment(store, named).items():
                    within = posixpath.join(posixpath.basename(_unmasked(place)), name)
                    found.append(([name, within, f"{name} ({traits})"], own))
    return sorted(_named(found), key=lambda job: job.name)


def _named(found: list[tuple[list[str], list[_Member]]]) -> Iterator[Job]:
    """Give each job the first of its possible names that no other job could have."""
    uses = Counter(name for names, _ in found for name in set(names))
    taken: Counter[str] = Counter()
    for names, own in found:
        name = next((name for name in names if name and uses[name] == 1), None)
        name = name or (
            names[0] if names[0] and len(own) > 1 else own[0].run.stated_job or own[0].run.run
        )
        taken[name] += 1
        name += f" ({taken[name]})" if taken[name] > 1 else ""
        yield Job(name, tuple(one.run for one in own), {one.run.run: one.day for one in own})


def _members(store: Snapshot) -> dict[str, _Member]:
    sql = "SELECT run, min(path) AS first, max(path) AS last FROM spans GROUP BY run"
    places = {place.run: place for place in store.select(_Place, sql)}
    runs = catalog(store).runs.values()
    paths = {run.run: _split(_path(run.run, places.get(run.run))) for run in runs}
    # A date that every run carries, as a model's name may, does not tell one night from another.
    uses = Counter(day for _, label in paths.values() for day in set(stamps_in(label).dates))
    written = {
        name: min(stamps_in(label).dates, key=uses.__getitem__, default=())
        for name, (_, label) in paths.items()
    }
    found = {}
    for alike in grouped(runs, lambda run: stamps_in(paths[run.run][1]).masked).values():
        for run, day in zip(alike, _days(alike, [written[run.run] for run in alike]), strict=True):
            found[run.run] = _Member(run, *paths[run.run], day)
    return {run.run: found[run.run] for run in runs}


def _days(runs: list[Run], written: list[tuple[date, ...]]) -> Iterator[date | None]:
    """The days of runs that are named alike. Other runs may spell their dates in another order."""
    unclear = [readings for readings in written if len(readings) > 1]
    month_first = not unclear or _span([r[0] for r in unclear]) <= _span([r[1] for r in unclear])
    plain = [readings[0] for readings in written if len(readings) == 1]
    for run, own in zip(runs, written, strict=True):
        began = run.first_ts.date() if run.first_ts else None
        readings = own[:: 1 if month_first else -1]
        if near := began or (plain[0] if plain else None):
            readings = tuple(sorted(readings, key=lambda day: abs(day - near)))
        yield readings[0] if readings else began


def _span(days: Sequence[date]) -> int:
    return (max(days) - min(days)).days


def _path(run: str, place: _Place | None) -> str:
    """Where the run is filed. A name that the user gave, with a stamp in it, stands alone."""
    if place is None:
        return run
    own = posixpath.basename(re.sub(r"#\d+$", "", run))
    folder = posixpath.dirname(posixpath.commonprefix([place.first, place.last]))
    above, found, _ = f"{folder}/".rpartition(f"/{own}/")
    if not found and own not in place.first and STAMP in stamps_in(own).masked:
        return own
    return f"{above if found else folder}/{own}"


def _split(path: str) -> tuple[str, str]:
    """Cut a path ahead of its shortest end that holds both a stamp and a word.

    A path with no stamp keeps a number that may count its runs, as `soak/412` and `run-412/soak` do.
    """
    parts = path.split("/")
    for length in range(1, min(len(parts), 4) + 1):
        label = "/".join(parts[-length:])
        masked = stamps_in(label).masked
        if STAMP in masked and re.search(r"[^\W\d_]", masked):
            return stamps_in("/".join(parts[:-length])).masked, label
    length = 2 if parts[-1].isdecimal() or _NUMBERED.search("".join(parts[-2:-1])) else 1
    return stamps_in("/".join(parts[:-length])).masked, "/".join(parts[-length:])


def _words(member: _Member) -> tuple[str, ...]:
    """Equal for names that differ only in stamps, numbers, separators and letter case."""
    return tuple(re.findall(r"[^\W\d_]+|\d", _NUMBER.sub("0", _stable(member).lower())))


def _stable(member: _Member) -> str:
    return _unmasked(stamps_in(member.label).masked)


def _unmasked(masked: str) -> str:
    return _BLANK.sub(lambda found: found[1][:1] or "-", masked).strip(_SEPARATORS)


def _by_place(family: list[_Member]) -> dict[str, list[_Member]]:
    """Series that are filed apart are apart. Stamped runs that each lie alone are one series."""
    uses = Counter(one.above for one in family)
    return grouped(family, lambda one: "" if uses[one.above] == 1 and _stamped(one) else one.above)


def _stamped(member: _Member) -> bool:
    return STAMP in stamps_in(member.label).masked


def _in_order(members: list[_Member]) -> list[_Member]:
    if not all(one.day for one in members):  # a file's time may be only that of its copy
        return sorted(members, key=lambda one: [*map(int, _NUMBER.findall(one.label))])
    return sorted(members, key=lambda one: (one.day, one.run.first_ts or datetime.min))


def _by_numbers(members: list[_Member]) -> Iterator[tuple[str, list[_Member]]]:
    """Split runs whose names differ in a number that says what was run, as `tp4` and `tp8` do."""
    numbers = {one.run.run: _NUMBER.findall(_stable(one)) for one in members}
    days = [one.day for one in members]
    counters = [_is_counter(column, days) for column in zip(*numbers.values(), strict=True)]

    def name(member: _Member) -> str:
        counts = iter(counters)
        return _unmasked(_NUMBER.sub(lambda n: STAMP if next(counts) else n[0], _stable(member)))

    def kept(member: _Member) -> tuple[str, ...]:
        pairs = zip(numbers[member.run.run], counters, strict=True)
        return tuple(number for number, counts in pairs if not counts)

    for own in grouped(members, kept).values():
        if any(counters) or any(map(_stamped, own)):
            yield name(own[-1]), own
        else:
            yield from ((one.run.run, [one]) for one in own)


def _is_counter(numbers: Sequence[str], days: Sequence[date | None]) -> bool:
    """Whether a number counts builds: it takes at least three values, and never returns to one.

    The values of a sweep do that too, but on one day and by large factors.
    """
    values = set(map(int, numbers))
    changes = sum(one != other for one, other in pairwise(numbers))
    if len(values) < 3 or changes >= len(values):
        return False
    return max(values) < 2 * min(values) or 2 * len(set(days) - {None}) > len(values) + 1


def _by_deployment(store: Snapshot, members: list[_Member]) -> dict[str, list[_Member]]:
    """Split by model and layout. A run whose files state neither goes with the run before it."""
    arms = [catalog(store).arm(one.run.run) for one in members]
    models = _filled([", ".join(sorted(arm.models)) for arm in arms], [""] * len(arms))
    layouts = _filled(
        [", ".join(sorted(map(_layout_text, layout(arm)))) for arm in arms], list(models)
    )
    several_models = len(set(models)) > 1
    found: dict[str, list[_Member]] = {}
    for member, model, divided in zip(members, models, layouts, strict=True):
        found.setdefault(f"{model} {divided}".strip() if several_models else divided, []).append(
            member
        )
    return found


def _layout_text(server: tuple[object, ...]) -> str:
    engine, role, *sizes = server
    pairs = zip(("tp", "dp", "pp", "ep"), sizes, strict=True)
    parallel = [f"{kind}{size}" for kind, size in pairs if size != 1]
    return " ".join(str(word) for word in (engine, role, *parallel) if word)


def _filled(values: list[str], groups: list[str]) -> list[str]:
    """Each empty value takes the last known one of its group, or else the first."""
    pairs = list(zip(groups, values, strict=True))
    known = {group: value for group, value in reversed(pairs) if value}
    filled = []
    for group, value in pairs:
        known[group] = value or known.get(group, "")
        filled.append(known[group])
    return filled
