"""The lines that an issue quotes: the first fault whole, and what the server did before it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile

from logscope.analyses.incidents import stored_lines
from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.events import Event, wording
from logscope.analyses.incidents.incident import Incident
from logscope.analyses.incidents.tracebacks import Frame
from logscope.render import blocks as b
from logscope.render.cutting import cut
from logscope.sentences.hangs import named
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import Kind
from logscope_parsers.reading.colours import uncoloured

_IN_TRACEBACK = re.compile(r'File "|Traceback \(most')
_FILE = re.compile(r'(?<=File ")[^"]+')
_MOST_LINE_CHARS = 8000
_CRASH_LINES = 60  # of the stack that follows a fatal signal
_AFTER_LINES = 4
_SEARCHED_LINES, _BEFORE_LINES, _ALIKE_LINES, _BEFORE_CHARS = 400, 15, 4, 700
_MOST_STACKS, _MOST_FRAMES = 4, 30


def code_block(lines: Iterable[str]) -> b.Table:
    """Each line is a cell of its own, so that redacting a cut prompt takes no other line with it."""
    return b.Table([], [[line] for line in lines], b.Style.CODE)


def fault(store: Snapshot, incident: Incident) -> Iterator[b.Block]:
    """The first fault's record. If that has no traceback, the first traceback after it is added."""
    root = incident.root
    if root.source_id:
        yield code_block(_record(store, root))
    hang = incident.hang
    most = max(_MOST_STACKS, 1 + len(hang.suspect_stacks)) if hang else 0
    stacks = cut(hang.telling_stacks if hang else [], most, "stack")
    for group in stacks.shown:
        who = named(group.ranks) if group.ranks else "a process"
        yield b.Paragraph(f"The stack of {who}, innermost first:")
        frames = cut(group.frames, _MOST_FRAMES, "frame")
        yield from (code_block(frames.shown), *frames.note)
    yield from stacks.note
    traced = (one for one in incident.events if one.frames and one.source_id)
    if not root.frames and (first := next(traced, None)):
        yield b.Paragraph("The first traceback of the incident:")
        yield code_block(_record(store, first))


def before(store: Snapshot, incident: Incident) -> Iterator[b.Block]:
    """The last lines ahead of the fault, with few of any one wording, and always the last work."""
    root, servers = incident.root, activity(store)
    work = servers.last_work(root.run, root.boot_id) if incident.stopped else None
    if root.source_id:
        log = servers.log_of(root)
        source_id, first, end = root.source_id, log.first_pos, root.first_pos
    elif work and work.work_pos:
        source_id, first, end = work.source_id, work.first_pos, work.work_pos + 1
    else:
        return
    kept: list[str] = []
    seen: Counter[str] = Counter()
    for text in reversed(_texts(store, source_id, max(first, end - _SEARCHED_LINES), end - 1)):
        if not text[:1].strip() or _IN_TRACEBACK.search(text):
            continue
        seen[wording(text)] += 1
        if seen[wording(text)] <= _ALIKE_LINES and len(kept) < _BEFORE_LINES:
            kept.append(text)
    if work and work.work_pos and (work.source_id != source_id or work.work_pos < end):
        last_work = _texts(store, work.source_id, work.work_pos, work.work_pos)
        kept += [line for text in last_work if text not in kept for line in ("...", text)]
    if kept:
        yield code_block(b.clipped(text, _BEFORE_CHARS) for text in reversed(kept))
    if kept and max(seen.values()) > _ALIKE_LINES:
        yield b.Paragraph(
            f"Of lines that differ only in numbers, the last {_ALIKE_LINES} are kept."
        )


def _record(store: Snapshot, event: Event) -> list[str]:
    if event.kind == Kind.EXCEPTION and event.traceback:
        below = max(event.integer("offset") or 0, *(one.offset for one in event.traceback.lines))
        lines = _texts(store, event.source_id, event.first_pos, event.first_pos + below, event.rank)
        if event.frames and not any(map(_IN_TRACEBACK.search, lines)):  # `tail` cut its opening off
            above = _texts(
                store, event.source_id, event.first_pos - _CRASH_LINES, event.first_pos - 1
            )
            lines[:0] = reversed(list(takewhile(lambda text: text[:1] == " ", reversed(above))))
        return [_FILE.sub(_in_package, text) for text in _without_prefix(lines)]
    below = _CRASH_LINES if event.frames else _AFTER_LINES
    last = min(event.first_pos + below, activity(store).log_of(event).last_pos)
    first, *later = _texts(store, event.source_id, event.first_pos, last) or [event.message]
    # What continues a record has no logger's prefix of its own.
    starts = (at for at, text in enumerate(later) if _begins_record(text, bool(event.frames)))
    own = later[: next(starts, len(later))]
    return [first, *(text for text in own if wording(text) != wording(first))]


def _in_package(file: re.Match[str]) -> str:
    """Redaction would replace a checkout's whole folder, and so hide which module the file is."""
    module = Frame(file[0], None, None).module
    return file[0] if module == file[0] else f".../{module}"


def _begins_record(text: str, has_stack: bool) -> bool:
    return bool(
        phrase("logger_line").search(text) or (not has_stack and _IN_TRACEBACK.search(text))
    )


def _without_prefix(lines: list[str]) -> list[str]:
    """Where a logger repeats its prefix on each line of a traceback, only the first keeps it."""
    prefix = next((text.partition('  File "')[0] for text in lines if '  File "' in text), "")
    if not prefix.strip() or len(prefix) > 300:
        return lines
    pattern = re.compile("[0-9]+".join(map(re.escape, re.split("[0-9]+", prefix.rstrip()))) + " ?")
    return [
        lines[0],
        *(text[m.end() :] if (m := pattern.match(text)) else text for text in lines[1:]),
    ]


def _texts(
    store: Snapshot, source_id: int, first: int, last: int, rank: str | None = None
) -> list[str]:
    """With a rank, the lines of other ranks are left out. Of a progress bar, the last state stays."""
    return [
        b.clipped(uncoloured(line.text).rstrip().rpartition("\r")[2], _MOST_LINE_CHARS)
        for line in stored_lines.lines(store, source_id, first, last)
        if not rank or line.rank in (None, rank)
    ]
