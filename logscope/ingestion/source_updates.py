"""Parses the inputs of a plan into a transaction, and updates the list of sources."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count

from logscope.errors import LogscopeError
from logscope.ingestion.config_revisions import settle_revisions
from logscope.ingestion.identity import PendingInput, PrefixDigests, is_gone
from logscope.ingestion.inputs import STDIN
from logscope.ingestion.overlaps import overlap
from logscope.ingestion.reading import OnProgress, ParseTask, TaskReader
from logscope.ingestion.repeated_lines import count_once
from logscope.ingestion.summary import Skipped
from logscope.runs.grouping.records import Source
from logscope.store.files import Facts
from logscope.store.tables import END
from logscope.store.transaction import Transaction
from logscope_parsers import versions
from logscope_parsers.marks import Mark
from logscope_parsers.schemas.logs import MARKS, STRETCHES

MOST_START_UP_LINES = 100_000


@dataclass
class InputOutcome:
    """What became of one input."""

    source: Source
    status: str
    old_lines: int = 0


class SourceUpdater:
    def __init__(self, transaction: Transaction, sources: list[Source]) -> None:
        self._transaction = transaction
        self.sources = {source.source_id: source for source in sources}
        self.outcomes: list[InputOutcome] = []
        self.changed: dict[int, int] = {}  # source to the line from which its facts are new or gone
        self.successors: dict[int, int] = {}  # a dropped source to the one that took its place
        self.skipped: list[Skipped] = []
        self.warnings: list[str] = []
        self._streams = [s for s in sources if s.path.startswith(STDIN)]
        self._stream_digests: dict[int, PrefixDigests] = {}
        self._stream_paths: set[str] = set()
        self._by_digest = {s.digest: s for s in sources if s.kind != "log" and s.current}

    def take(self, to_parse: list[PendingInput], read: TaskReader, advance: OnProgress) -> None:
        work = [(pending, self._source(pending)) for pending in to_parse]
        self._transaction.drop(
            {s.source_id: s.resume_line for pending, s in work if pending.continues}
        )
        read([self._task(pending, source) for pending, source in work], self._transaction, advance)
        _refuse_endless_restarts([source for _, source in work], self._transaction.facts())
        for log in count_once(self._transaction, [source for _, source in work]):
            self.changed[log.source_id] = 0
        set_times([source for _, source in work], self._transaction.facts())
        before = list(self.sources.values())
        self._drop([old for pending, source in work for old in self._register(pending, source)])
        revisions = settle_revisions(before, self.sources, self.changed, self._transaction.facts())
        self._drop(revisions.dropped)
        self.warnings += [
            f"{kept.path}: it changed with a restart; earlier boots keep its earlier settings."
            for kept in revisions.kept
        ]

    def keep(self, source: Source, root: str | None) -> None:
        """Record an unchanged input. If it now comes as part of a folder, its run may be renamed."""
        self.outcomes.append(InputOutcome(source, "unchanged", source.lines))
        if root and not source.root:
            source.root = root
            self.changed[source.source_id] = source.lines + 1

    def _source(self, pending: PendingInput) -> Source:
        item = pending.input
        if pending.continues:
            source = replace(pending.continues, current=True, error=None)
            source.move_to(item.path)
            source.root = item.root or source.root
        else:
            source = Source(self._transaction.new_source_id(), self._path(pending), item.root)
            source.root = item.root or (pending.replaces.root if pending.replaces else None)
            source.parser_version, source.masker_version = versions.PARSERS, versions.MASKERS
        source.size, source.mtime_ns = item.size, item.mtime_ns or time.time_ns()
        source.head_digest = pending.head_digest
        if pending.format:
            source.kind, source.format = pending.format.kind, pending.format.name
        self.changed[source.source_id] = source.resume_line if pending.continues else 0
        return source

    def _path(self, pending: PendingInput) -> str:
        if not pending.input.stream_buffer:
            return pending.input.path
        taken = {source.path for source in self.sources.values()} | self._stream_paths
        names = (f"{STDIN}-{number}" if number > 1 else STDIN for number in count(1))
        path = next(name for name in names if name not in taken)
        self._stream_paths.add(path)
        return path

    def _task(self, pending: PendingInput, source: Source) -> ParseTask:
        if pending.format or not pending.input.stream_buffer:
            return ParseTask(pending.input.document, source)
        digests = PrefixDigests(stream.text_bytes for stream in self._streams)
        self._stream_digests[source.source_id] = digests
        return ParseTask(pending.input.document, source, pending.input.stream_buffer, digests)

    def _drop(self, sources: list[Source]) -> None:
        for source in sources:
            self.sources.pop(source.source_id, None)
            self.changed[source.source_id] = 0
        self._transaction.drop({source.source_id: 0 for source in sources})

    def _register(self, pending: PendingInput, source: Source) -> Iterator[Source]:
        """Add a parsed source to the list, and yield the sources that have to be dropped."""
        if not source.lines and not pending.continues:
            self.skipped.append(Skipped(source.path, source.error or "it holds no records"))
            yield source
            return
        if old := pending.continues:
            status = "moved" if old.path != source.path else "grown"
            same = status == "grown" and (old.digest, old.size) == (source.digest, source.size)
            outcome = InputOutcome(source, "unchanged" if same else status, old.lines)
        elif old := self._predecessor(pending, source):
            if pending.input.stream_buffer and (old.digest, old.lines) == (
                source.digest,
                source.lines,
            ):
                self.outcomes.append(InputOutcome(old, "unchanged", old.lines))
                yield source
                return
            outcome = self._replace(old, source, is_stream=bool(pending.input.stream_buffer))
            if old.source_id in self.successors and not old.is_superseded:
                yield old
        else:
            outcome = InputOutcome(source, "new")
        if pending.continues and pending.replaces:  # rotation pushed an older file off this path
            pending.replaces.current = False
        self.sources[source.source_id] = source
        self.outcomes.append(outcome)

    def _predecessor(self, pending: PendingInput, source: Source) -> Source | None:
        """The stored source that a new one replaces."""
        if pending.input.stream_buffer:
            digests = self._stream_digests.get(source.source_id)
            earlier = (
                stream
                for stream in self._streams
                if stream.source_id in self.sources
                and (stream.digest == source.digest or (digests and digests.starts_with(stream)))
                and (stream.text_bytes or stream.kind != "log")
            )
            return max(earlier, key=lambda stream: stream.text_bytes, default=None)
        if pending.replaces:
            return pending.replaces
        moved = self._by_digest.get(source.digest)
        return self._by_digest.pop(source.digest) if moved and is_gone(moved) else None

    def _replace(self, old: Source, new: Source, is_stream: bool) -> InputOutcome:
        same = old.digest == new.digest
        if old.kind == new.kind == "settings" and not (same or is_stream):
            old.current, old.last_ts = False, None
            self.successors[old.source_id] = new.source_id
            return InputOutcome(new, "replaced")
        if not (same or is_stream) and self._is_earlier_output(old, new):
            old.current = False
            self.warnings.append(
                f"{new.path}: it was overwritten; its earlier content stays stored."
            )
            return InputOutcome(new, "replaced")
        self.successors[old.source_id] = new.source_id
        new.former_paths = old.former_paths
        if is_stream:
            new.path = old.path
            return InputOutcome(new, "grown", old.lines)
        if old.path != new.path:
            new.former_paths = [*(old.former_paths or ()), old.path]
        if same:
            return InputOutcome(new, "unchanged" if old.path == new.path else "moved", new.lines)
        if new.kind != "settings":
            self.warnings.append(
                f"{new.path}: it was edited or replaced; its earlier content is dropped."
            )
        return InputOutcome(new, "replaced")

    def _is_earlier_output(self, old: Source, new: Source) -> bool:
        """Whether the old text is earlier output, to be kept, and not a version before an edit. A
        restart with `> server.log` must not erase the baseline."""
        if not (old.first_ts and old.last_ts):
            return self._has_start_up(old) and self._has_start_up(new)
        if not (new.first_ts and new.last_ts):
            return old.kind == "log"  # the new boot has printed no time yet
        if old.first_ts == new.first_ts:
            return False
        if old.last_ts <= new.first_ts or new.last_ts <= old.first_ts:
            return True
        # A later snapshot, as of `kubectl logs --tail`. The lines that both hold count once.
        # A snapshot of a hung server shows no newer time.
        later = old.first_ts < new.first_ts and old.last_ts <= new.last_ts
        return (
            later and old.kind == new.kind == "log" and overlap(old, new, self._transaction.facts())
        )

    def _has_start_up(self, source: Source) -> bool:
        ranges = {source.source_id: (0, END)}
        marks = self._transaction.facts().read(MARKS, ranges, ("source_id", "line_no", "kind"))
        return Mark.START.value in marks["kind"]


def _refuse_endless_restarts(sources: list[Source], facts: Facts) -> None:
    """Grouping holds every boot of a log in memory."""
    for source in sources:
        if source.lines > MOST_START_UP_LINES:
            marks = facts.read(
                MARKS, {source.source_id: (0, END)}, ("source_id", "line_no", "kind")
            )
            if (starts := (marks["kind"] == Mark.START.value).sum()) > MOST_START_UP_LINES:
                raise LogscopeError(
                    f"{source.path}: it has {starts:,} lines that begin a start-up, and the limit is "
                    f"{MOST_START_UP_LINES:,}. Nothing was added. The first boots of a crash loop "
                    "show its cause, so ingest the log's head."
                )


def set_times(sources: list[Source], facts: Facts) -> None:
    """Give each source the first and the last time of its facts."""
    ranges = {source.source_id: (0, END) for source in sources}
    times: dict[int, list[datetime]] = {}
    for row in facts.read(STRETCHES, ranges).iter_rows(named=True):
        times.setdefault(row["source_id"], []).extend(filter(None, (row["ts"], row["last_ts"])))
    for source in sources:
        known = times.get(source.source_id, [])
        source.first_ts, source.last_ts = min(known, default=None), max(known, default=None)
