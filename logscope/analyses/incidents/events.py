"""The one event type that incidents and hangs are made of, and the queries that give it."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from logscope.analyses.by_run import run_rows
from logscope.analyses.incidents.signatures import Role, Signature, built_in
from logscope.analyses.incidents.tracebacks import Frame, Traceback, traceback_of
from logscope.evidence import Evidence
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.engine import number
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import DEATHS, TIMEOUTS, WAITS, Kind

# The kinds of event that no parser gives.
LINE = "line"  # a stored line that a signature matched
STUCK = "stuck"  # stats lines that show requests and no tokens
HANG = "hang"  # a hang as a whole
MEASURED = "measured"  # a result of an analysis, such as a share of eager steps

STALL_SIGNALS = (*TIMEOUTS, *WAITS, Kind.RAS)
_STALL_CONTEXT = (
    Kind.PAUSE,
    Kind.RESUME,
    Kind.SHUTDOWN,
    Kind.WATCHDOG_BATCH,
    Kind.COLLECTIVE_STATUS,
    Kind.DUMP_SIGNAL,
)
_WORD_WITH_DIGIT = re.compile(r"[0-9A-Za-z]*[0-9][0-9A-Za-z]*")


@dataclass(frozen=True, eq=False)
class Event:
    """A notable record, or several of one writer with the same wording. The first is described."""

    run: str
    kind: str
    path: str
    line_no: int
    ts: datetime | None = None
    message: str = ""
    epoch: int | None = None
    boot_id: int | None = None
    rank: str | None = None
    process: str | None = None
    extra: str | None = None  # JSON, with the keys of `event_kinds.EXTRA_KEYS`
    source_id: int = 0
    first_pos: int = 0  # positions in the source, which count from its oldest line
    last_pos: int = 0
    last_ts: datetime | None = None
    warm_up: bool = False
    records: int = 1
    copies: int = 0  # records that Ray folded into these
    session: str = ""  # stall signals with no work between them share it

    frames: tuple[Frame, ...] = ()  # of an exception or a native crash
    phase: str | None = None  # what the server was doing: one of the vocabulary's `phases`
    signature: Signature | None = None
    specific: bool = False  # the signature knows these very words, not only their kind
    outlived: bool = False  # `Activity.worked_after` found work after it
    values: Mapping[str, object] = field(default_factory=dict)  # for the signature's text
    evidence: tuple[Evidence, ...] = ()  # what to cite, if more than its own line

    @cached_property
    def fields(self) -> dict[str, Any]:
        found = json.loads(self.extra or "{}")
        return {key: value for key, value in found.items() if value is not None}

    def integer(self, key: str) -> int | None:
        text = str(self.fields.get(key))
        return int(text) if text.removeprefix("-").isdecimal() and len(text) < 19 else None

    @cached_property
    def traceback(self) -> Traceback | None:
        """Of an exception, or of a crash that dumped the stack of its thread."""
        has_one = self.kind == Kind.EXCEPTION or self.frames
        return traceback_of(self.message, self.fields, self.frames) if has_one else None

    @property
    def engine(self) -> str | None:
        """The engine that its frames show."""
        return self.traceback.engine if self.traceback else None

    @cached_property
    def full_text(self) -> str:
        """The message, and then every other line of an exception's chain, the latest cause first."""
        messages = reversed(self.traceback.messages) if self.traceback else ()
        texts = (line.text for lines in messages for line in lines)
        return "\n".join(
            [self.message, *(one for one in texts if not self.message.startswith(one))]
        )

    @cached_property
    def reason(self) -> str:
        """The line that says why. Of an exception, that may be a cause or a later line."""
        return self.traceback.reason.text.strip() if self.traceback else self.message

    @cached_property
    def wording(self) -> str:
        further = "" if self.reason in self.message else self.reason
        return wording(self.message) + wording(further)

    @property
    def role(self) -> Role | None:
        return self.signature.role if self.signature else None

    @property
    def when(self) -> str | None:
        return self.signature.when if self.signature else None

    @property
    def writer(self) -> str | None:
        return self.rank or self.process

    @property
    def header(self) -> str:
        """The logger's words that introduce a traceback."""
        return str(self.fields.get("header", ""))

    @property
    def timeout_s(self) -> float | None:
        if milliseconds := number(self.fields.get("timeout_ms")):
            return milliseconds / 1000
        return number(self.fields.get("timeout_s"))

    @cached_property
    def fatal(self) -> bool:
        """Whether the server cannot go on from it without a restart."""
        if self.kind in TIMEOUTS:
            return self.fields.get("soft") != "True"
        return self.kind in DEATHS or bool(phrase("fatal_header").search(self.header))

    @property
    def caught(self) -> bool:
        """Whether it is an exception that the server caught and logged, meaning to go on."""
        uncaught = self.fatal or phrase("uncaught_header").search(self.header)
        return self.kind == Kind.EXCEPTION and not uncaught

    @property
    def is_cut_off(self) -> bool:
        """Whether it is a traceback that ends before its exception."""
        return self.kind == Kind.EXCEPTION and "type" not in self.fields

    @property
    def is_transfer(self) -> bool:
        """Whether it is about a KV transfer, whose failure costs a request and not the server."""
        kinds = (self.kind, *(self.signature.kinds if self.signature else ()))
        is_echo = self.kind == Kind.KV_EXPIRED and self.when == "echo"
        return Kind.TRANSFER_FAILED in kinds or self.kind == Kind.PEER_FAILED or is_echo

    def cite(self, note: str = "") -> Evidence:
        return Evidence(self.path, self.line_no, note or self.writer or "")

    def precedes(self, other: "Event", seconds: float) -> bool:
        """Whether it ends at most this long before the other starts, or overlaps it in its file."""
        if self.source_id == other.source_id and other.first_pos <= self.last_pos:
            return True
        gap = seconds_between(self.last_ts, other.ts)
        return gap is not None and gap <= seconds


def measured(
    name: str,
    run: str,
    evidence: Iterable[Evidence],
    ts: datetime | None = None,
    *,
    role: Role | None = None,
    quote: str = "",
    **values: object,
) -> Event:
    """The event of a rule that is code. The signature `name` words it, from these `values`.

    `role` overrules the signature's. Without a `quote`, the first line of evidence is quoted.
    """
    places, signature = tuple(evidence), built_in()[name]
    path, line_no, _ = places[0] if places else Evidence("", 0)
    return Event(
        run,
        MEASURED,
        path,
        line_no,
        ts,
        quote,
        signature=signature.as_role(role or signature.role),
        specific=True,
        values=values,
        evidence=places,
    )


def wording(text: str) -> str:
    """What the repeats of a message share: all but the words that hold a digit."""
    return _WORD_WITH_DIGIT.sub("", text[:500])


def seconds_between(earlier: datetime | None, later: datetime | None) -> float | None:
    return (later - earlier).total_seconds() if earlier and later else None


def in_order(events: Iterable[Event]) -> list[Event]:
    """Sort by time, but never against the order of one file: its writers' clocks can disagree."""
    reached: dict[int, datetime] = {}
    timed = []
    for event in sorted(events, key=lambda event: (event.source_id, event.first_pos)):
        when = max(event.ts or datetime.min, reached.get(event.source_id, datetime.min))
        reached[event.source_id] = when
        timed.append((when, event))
    return [event for _, event in sorted(timed, key=lambda pair: (pair[0], pair[1].path))]


def stored_events(store: Snapshot, run: str) -> list[Event]:
    """All events of a run, with repeats summed. They have no signature yet."""
    return run_rows(store, Event, "incident_events", run) if store.holds("events") else []


def stored_events_of_boot(store: Snapshot, run: str, boot_id: int) -> list[Event]:
    return store.whole.cached(_stored_by_boot, run).get(boot_id, [])


def _stored_by_boot(store: Snapshot, run: str) -> dict[int | None, list[Event]]:
    return grouped(stored_events(store, run), lambda event: event.boot_id)


def stall_signals(store: Snapshot, run: str) -> list[Event]:
    """The events that say that something is stuck, by session."""
    held = store.holds("engine_stats") or holds_any(store, STALL_SIGNALS)
    return run_rows(store, Event, "hang_signals", run) if held else []


def stall_context(store: Snapshot, run: str) -> list[Event]:
    """Pauses, and what ranks said of their state. Each record's own time and numbers matter."""
    return run_rows(store, Event, "hang_context", run) if holds_any(store, _STALL_CONTEXT) else []


def snapshot_events(store: Snapshot, run: str) -> list[Event]:
    """The lines of the process tables that `record` and `collect` wrote."""
    held = holds_any(store, (Kind.SNAPSHOT,))
    return run_rows(store, Event, "hang_snapshots", run) if held else []


def holds_any(store: Snapshot, kinds: tuple[Kind, ...]) -> bool:
    """The rollup answers this, which spares a store with no stall from reading all its events."""
    return store.holds("events") and not store.whole.cached(_stored_kinds).isdisjoint(kinds)


def _stored_kinds(store: Snapshot) -> set[str]:
    return set(store.column(str, "SELECT DISTINCT kind FROM event_rollup"))
