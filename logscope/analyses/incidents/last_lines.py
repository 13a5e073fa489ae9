"""What each server logged after its last work: how it ended, or how far its start-up got."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from logscope.analyses.incidents.activity import BootLog, activity
from logscope.analyses.incidents.events import Event
from logscope.analyses.incidents.stored_lines import LineRange, scan
from logscope.runs.catalog import catalog
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope.store.views import literal
from logscope_parsers.engines.vocabulary import phrase

MOST_LINES = 20_000  # of a server's log
_MOST_OTHER_LINES = 2_000  # of a file that is no server's log
_MOST_RUNS_A_READ = 64
_MOST_SKIPPED = 4  # a caller skips the runs that it has judged before
# Long numbers, such as times and pids, are ignored. Short ones, such as status codes, tell lines apart.
_LINES = r"""
SELECT
    run, 'line' AS kind, path, arg_min(line_no, pos) AS line_no, min(ts) AS ts,
    arg_min(shown, pos) AS message, min(epoch) AS epoch, boot_id, rank, source_id,
    min(pos) AS first_pos, max(pos) AS last_pos, max(ts) AS last_ts,
    bool_and(phase = 'warm-up') IS TRUE AS warm_up, count(*) AS records
FROM (
    SELECT l.*, trim(regexp_replace(left(text, 600), '\x1b\[[0-9;]*[A-Za-z]', '', 'g')) AS shown
    FROM ({view}) l JOIN (VALUES {listed}) ends(of_run, boot, source, first, last)
        ON run = of_run AND source_id = source AND coalesce(boot_id, 0) = boot AND pos BETWEEN first AND last
    WHERE source_id BETWEEN {first_source:d} AND {last_source:d} AND pos >= {earliest:d}
        AND NOT contains(text, 'File "')
)
WHERE shown <> ''
GROUP BY run, path, boot_id, rank, source_id, regexp_replace(shown, '[0-9][0-9a-fx:.,-]{{3,}}', '', 'g')
ORDER BY source_id, first_pos
"""


class LastLines:
    """The lines of one boot since its last work. Lines that differ only in numbers are one event."""

    def __init__(self, lines: Iterable[Event]) -> None:
        self.lines = list(lines)

    def matching(self, name: str) -> list[Event]:
        """The lines that hold a phrase of the vocabulary."""
        pattern = phrase(name)
        return [line for line in self.lines if pattern.search(line.message)]

    @property
    def unexplained(self) -> list[Event]:
        """The lines that a signature may know. A healthy server's log mostly ends with none."""
        return [line for line in self.lines if not phrase("routine_line").search(line.message)]

    @cached_property
    def steps(self) -> list[Event]:
        """The ordinary lines, which show a process getting on with something."""
        other = [phrase(name) for name in ("waiting_line", "stopping_line", "trouble_line")]
        logged = self.matching("logger_line")
        return [one for one in logged if not any(pattern.search(one.message) for pattern in other)]

    @property
    def last_step(self) -> Event | None:
        return max(
            self.steps, key=lambda step: (step.last_ts or datetime.min, step.last_pos), default=None
        )

    @property
    def ends_waiting(self) -> bool:
        """Whether a process said that it is waiting after the last step."""
        step = self.last_step
        return not step or any(
            one.last_pos > step.last_pos for one in self.matching("waiting_line")
        )

    def steps_after(self, event: Event, any_rank: bool = False) -> int:
        """How many new steps the event's rank logged after the event began."""
        return sum(
            step.source_id == event.source_id
            and step.first_pos > event.first_pos
            and (any_rank or step.rank == event.rank)
            for step in self.steps
        )


def last_lines(store: Snapshot, run: str, boot_id: int | None) -> LastLines:
    return by_boot(store, run).get(boot_id) or LastLines(())


def by_boot(store: Snapshot, run: str) -> dict[int | None, LastLines]:
    return store.whole.cached(_Reader).by_boot(run)


@contextmanager
def asked_in_turn(store: Snapshot, runs: list[str]) -> Iterator[None]:
    """Within this context, reading ahead follows these runs, and not all of the store's."""
    reader = store.whole.cached(_Reader)
    reader.follow(runs)
    try:
        yield
    finally:
        reader.follow(list(catalog(store.whole).runs))


class _Reader:
    """Reads one run at first. While runs are asked for in their order, each read takes twice as many.

    Only the latest runs are kept, since the last lines of a thousand runs would fill the memory.
    """

    def __init__(self, store: Snapshot) -> None:
        self._store = store
        self._kept: dict[str, dict[int | None, LastLines]] = {}
        self.follow(list(catalog(store).runs))

    def follow(self, names: list[str]) -> None:
        self._names = names
        self._index = {name: at for at, name in enumerate(names)}
        self._last_read = range(0)

    def by_boot(self, run: str) -> dict[int | None, LastLines]:
        if run not in self._kept:
            for old in list(self._kept)[:-_MOST_RUNS_A_READ]:
                del self._kept[old]
            self._kept |= _read(self._store, self._with_following(run))
        return self._kept[run]

    def _with_following(self, run: str) -> list[str]:
        if (start := self._index.get(run)) is None:
            return [run]
        goes_on = 0 <= start - self._last_read.stop <= _MOST_SKIPPED
        size = 2 * len(self._last_read) if goes_on else 1
        runs, lines = [run], 0
        for name in self._names[start + 1 : start + max(1, min(size, _MOST_RUNS_A_READ))]:
            lines += sum(end.last_pos - end.first_pos for end in _ends(self._store, name).values())
            if lines > 2 * MOST_LINES:
                break
            runs.append(name)
        self._last_read = range(start, start + len(runs))
        return runs


def _ends(store: Snapshot, run: str) -> dict[BootLog, LineRange]:
    return {log: end for log in activity(store).logs(run) if (end := _end_of(log))}


def _read(store: Snapshot, runs: list[str]) -> dict[str, dict[int | None, LastLines]]:
    found: dict[str, dict[int | None, LastLines]] = {run: {} for run in runs}
    ends = {log: end for run in runs for log, end in _ends(store, run).items()}
    if files := scan(store, "lines", ends.values()):
        sql = _LINES.format(
            view=store.view_of("lines", files),
            listed=", ".join(
                f"({literal(log.run)}, {log.boot_id or 0}, {source}, {first}, {last})"
                for log, (source, first, last) in ends.items()
            ),
            earliest=min(end.first_pos for end in ends.values()),
            first_source=min(end.source_id for end in ends.values()),
            last_source=max(end.source_id for end in ends.values()),
        )
        by_boot = grouped(store.select(Event, sql), lambda line: (line.run, line.boot_id))
        for (run, boot_id), lines in by_boot.items():
            found[run][boot_id] = LastLines(lines)
    return found


def _end_of(log: BootLog) -> LineRange | None:
    most = _MOST_OTHER_LINES if log.boot_id is None else MOST_LINES
    first = max(log.first_pos, (log.work_pos or 0) + 1, log.last_pos - most)
    return LineRange(log.source_id, first, log.last_pos) if first <= log.last_pos else None
