"""Servers that died without hanging."""

import re
from datetime import timedelta

from logscope.analyses.hangs import rows
from logscope.analyses.hangs.rows import Event
from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot
from logscope_parsers.event_kinds import Kind

_LAST_LINES = timedelta(seconds=30)  # other ranks may log this long after one has died
_FATAL = (
    Kind.NATIVE_CRASH,
    Kind.GPU_FAULT,
    Kind.COLLECTIVE_ERROR,
    Kind.PROCESS_DIED,
    Kind.ENGINE_DEAD,
)
_UNCAUGHT = re.compile(r"(?i)^$|^Process |in thread|fatal|crash|unhandled|uncaught")
_FATAL_HEADERS = ("hit an exception", "fatal error", "failed to start")


def crash(store: Snapshot, arm: Arm) -> Event | None:
    """The first fatal error that no work followed, and that no shutdown came before."""
    for boot in arm.boots:
        spells = [spell for spell in rows.spells(store, boot.run) if spell.boot_id == boot.boot_id]
        since = spells[-1].last_ts - _LAST_LINES if spells else None
        for event in rows.around(store, rows.faults, boot.run, boot.boot_id):
            ended = event.last_ts or event.ts
            if event.boot_id != boot.boot_id or (since and ended and ended < since):
                continue
            if event.kind == Kind.SHUTDOWN:
                break
            if is_fatal(event) and arm.holds(boot.run, event.epoch):
                return event
    return None


def is_fatal(event: Event) -> bool:
    header = str(event.get("header")) if event.kind == Kind.EXCEPTION else ""
    return event.kind in _FATAL or any(words in header for words in _FATAL_HEADERS)


def is_caught(header: str) -> bool:
    """Whether the words that introduce a traceback are those of code that caught it."""
    return not _UNCAUGHT.search(header)
