"""Brings the jobs of a plan into a transaction, and keeps the list of sources true."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from logscope.ingestion.editions import settle_editions
from logscope.ingestion.identity import Job, PrefixDigests, is_gone
from logscope.ingestion.inputs import STDIN
from logscope.ingestion.overlaps import overlap
from logscope.ingestion.reading import Advance, Reader, Task
from logscope.ingestion.summary import Skipped
from logscope.runs.grouping.records import Source
from logscope.store.files import Facts
from logscope.store.tables import END
from logscope.store.transaction import Transaction
from logscope_parsers import versions
from logscope_parsers.marks import Mark
from logscope_parsers.schemas.logs import MARKS, STRETCHES


@dataclass
class Arrival:
    """What became of one input."""

    source: Source
    status: str
    old_lines: int = 0


class Intake:
    def __init__(self, transaction: Transaction, sources: list[Source]) -> None:
        self._transaction = transaction
        self.sources = {source.source_id: source for source in sources}
        self.arrivals: list[Arrival] = []
        self.changed: dict[int, int] = {}  # source to the line from which its facts are new or gone
        self.successors: dict[int, int] = {}  # a dropped source to the one that took its place
        self.skipped: list[Skipped] = []
        self.warnings: list[str] = []
        self._streams = [s for s in sources if s.path.startswith(STDIN)]
        self._stream_digests: dict[int, PrefixDigests] = {}
        self._stream_paths: set[str] = set()
        self._by_digest = {s.digest: s for s in sources if s.kind != "log" and s.current}

    def take(self, jobs: list[Job], read: Reader, advance: Advance) -> None:
        work = [(job, self._source(job)) for job in jobs]
        self._transaction.drop({s.source_id: s.resume_line for job, s in work if job.continues})
        read([self._task(job, source) for job, source in work], self._transaction, advance)
        set_times([source for _, source in work], self._transaction.facts())
        before = list(self.sources.values())
        self._drop([old for job, source in work for old in self._settle(job, source)])
        editions = settle_editions(before, self.sources, self.changed, self._transaction.facts())
        self._drop(editions.dropped)
        self.warnings += [
            f"{kept.path}: it changed with a restart; earlier boots keep its earlier settings."
            for kept in editions.kept
        ]

    def keep(self, source: Source, root: str | None) -> None:
        """An unchanged input. If it now comes as part of a folder, its run may be named anew."""
        self.arrivals.append(Arrival(source, "unchanged", source.lines))
        if root and not source.root:
            source.root = root
            self.changed[source.source_id] = source.lines + 1

    def _source(self, job: Job) -> Source:
        item = job.input
        if job.continues:
            source = replace(job.continues, path=item.path, current=True, error=None)
            source.root = item.root or source.root
        else:
            source = Source(self._transaction.new_source_id(), self._path(job), item.root)
            source.root = item.root or (job.replaces.root if job.replaces else None)
            source.parser_version, source.masker_version = versions.PARSERS, versions.MASKERS
        source.size, source.mtime_ns = item.size, item.mtime_ns or time.time_ns()
        source.head_digest = job.head_digest
        if job.format:
            source.kind, source.format = job.format.kind, job.format.name
        self.changed[source.source_id] = source.resume_line if job.continues else 0
        return source

    def _path(self, job: Job) -> str:
        if not job.input.tape:
            return job.input.path
        taken = {source.path for source in self.sources.values()} | self._stream_paths
        names = (
            f"{STDIN}-{number}" if number > 1 else STDIN for number in range(1, len(taken) + 2)
        )
        path = next(name for name in names if name not in taken)
        self._stream_paths.add(path)
        return path

    def _task(self, job: Job, source: Source) -> Task:
        if job.format or not job.input.tape:
            return Task(job.input.document, source)
        digests = PrefixDigests(stream.text_bytes for stream in self._streams)
        self._stream_digests[source.source_id] = digests
        return Task(job.input.document, source, job.input.tape, digests)

    def _drop(self, sources: list[Source]) -> None:
        for source in sources:
            self.sources.pop(source.source_id, None)
            self.changed[source.source_id] = 0
        self._transaction.drop({source.source_id: 0 for source in sources})

    def _settle(self, job: Job, source: Source) -> Iterator[Source]:
        """Enter a parsed source in the list; yield the sources that have to go."""
        if not source.lines and not job.continues:
            self.skipped.append(Skipped(source.path, source.error or "it holds no records"))
            yield source
            return
        if old := job.continues:
            status = "moved" if old.path != source.path else "grown"
            same = status == "grown" and (old.digest, old.size) == (source.digest, source.size)
            arrival = Arrival(source, "unchanged" if same else status, old.lines)
        elif old := self._forerunner(job, source):
            if job.input.tape and (old.digest, old.lines) == (source.digest, source.lines):
                self.arrivals.append(Arrival(old, "unchanged", old.lines))
                yield source
                return
            arrival = self._succeed(old, source, is_stream=bool(job.input.tape))
            if old.source_id in self.successors and not old.set_aside:
                yield old
        else:
            arrival = Arrival(source, "new")
        if job.continues and job.replaces:  # rotation pushed an older piece off this path
            job.replaces.current = False
        self.sources[source.source_id] = source
        self.arrivals.append(arrival)

    def _forerunner(self, job: Job, source: Source) -> Source | None:
        """The stored source that a new one stands in for."""
        if job.input.tape:
            digests = self._stream_digests.get(source.source_id)
            earlier = (
                stream
                for stream in self._streams
                if stream.source_id in self.sources
                and (stream.digest == source.digest or (digests and digests.starts_with(stream)))
                and (stream.text_bytes or stream.kind != "log")
            )
            return max(earlier, key=lambda stream: stream.text_bytes, default=None)
        if job.replaces:
            return job.replaces
        moved = self._by_digest.get(source.digest)
        return self._by_digest.pop(source.digest) if moved and is_gone(moved) else None

    def _succeed(self, old: Source, new: Source, is_stream: bool) -> Arrival:
        same = old.digest == new.digest
        if old.kind == new.kind == "settings" and not (same or is_stream):
            old.current, old.last_ts = False, None
            self.successors[old.source_id] = new.source_id
            return Arrival(new, "replaced")
        if not (same or is_stream) and self._is_earlier_piece(old, new):
            old.current = False
            self.warnings.append(
                f"{new.path}: it was overwritten; its earlier content stays stored."
            )
            return Arrival(new, "replaced")
        self.successors[old.source_id] = new.source_id
        if is_stream:
            new.path = old.path
            return Arrival(new, "grown", old.lines)
        if same:
            return Arrival(new, "unchanged" if old.path == new.path else "moved", new.lines)
        if new.kind != "settings":
            self.warnings.append(
                f"{new.path}: it was edited or replaced; its earlier content is dropped."
            )
        return Arrival(new, "replaced")

    def _is_earlier_piece(self, old: Source, new: Source) -> bool:
        """A restart with `> server.log` must not erase the baseline; an edited file replaces itself."""
        if not (old.first_ts and old.last_ts):
            return self._starts_up(old) and self._starts_up(new)
        if not (new.first_ts and new.last_ts):
            return old.kind == "log"  # the new boot has printed no time yet
        if old.first_ts == new.first_ts:
            return False
        if old.last_ts <= new.first_ts or new.last_ts <= old.first_ts:
            return True
        # A later snapshot, as of `kubectl logs --tail`. The lines that both hold count once.
        # That of a hung server shows no newer time.
        later = old.first_ts < new.first_ts and old.last_ts <= new.last_ts
        return (
            later and old.kind == new.kind == "log" and overlap(old, new, self._transaction.facts())
        )

    def _starts_up(self, source: Source) -> bool:
        ranges = {source.source_id: (0, END)}
        marks = self._transaction.facts().read(MARKS, ranges, ("source_id", "line_no", "kind"))
        return Mark.START.value in marks["kind"]


def set_times(sources: list[Source], facts: Facts) -> None:
    """Give each source the first and the last time of its facts."""
    ranges = {source.source_id: (0, END) for source in sources}
    times: dict[int, list[datetime]] = {}
    for row in facts.read(STRETCHES, ranges).iter_rows(named=True):
        times.setdefault(row["source_id"], []).extend(filter(None, (row["ts"], row["last_ts"])))
    for source in sources:
        known = times.get(source.source_id, [])
        source.first_ts, source.last_ts = min(known, default=None), max(known, default=None)
