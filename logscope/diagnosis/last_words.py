"""Looks for a first fault that no parser knows, in the lines just ahead of its first symptom."""

import re

from logscope.diagnosis import excerpts
from logscope.diagnosis.clues import LINE, Clue, Reader, wording
from logscope.diagnosis.incidents import Incident
from logscope.diagnosis.signatures import built_in
from logscope.store.snapshot import Snapshot

_SEARCHED, _SEARCHED_AT_START = 200, 10  # lines
_USUAL_LINES = 3000  # what these earlier lines say too, the server has outlived
_ALARM = re.compile(
    r"\b(?:ERROR|FATAL|CRITICAL|PANIC)\b|\[[EF]\]|\b(?:[Ee]rror|[Ff]atal)(?: \w+)?:|panicked at"
    r"|\bAssertion\b.* failed|Check failed|\bsegfault\b|\bpage fault\b|\bGPU [Hh]ang\b"
)
_HARMLESS = re.compile(
    r"(?i:warn|ignor|retrying|failed to import)"
    r"|\bINFO\b|\bDEBUG\b|HTTP/[0-9]|Receive: |Finish: |File \"|^\s|Traceback"
    r"|\w(?:Error|Exception)\b|\[W[0-9]|Error in |ASGI |NoneType: None|[Aa]bort(?:ed)? (?:by|request)"
)


def add_last_words(store: Snapshot, incident: Incident, known: list[Clue], reader: Reader) -> None:
    """Make such a line the root of an incident that has no cause."""
    root = incident.root
    if incident.explained or not incident.stopped or not store.holds("lines"):
        return
    extent = reader.extent(root)
    first = (
        max(root.first - _SEARCHED, extent.work + 1)
        if extent.work
        else root.first - _SEARCHED_AT_START
    )
    if max(first, extent.first) >= root.first:
        return
    taken = {clue.first for clue in known if clue.source_id == root.source_id}
    lines = excerpts.lines(
        store, root.source_id, max(extent.first, first - _USUAL_LINES), root.first - 1
    )
    alarming = [line for line in lines if _ALARM.search(line.text[:500])]
    usual = {wording(line.text) for line in alarming if line.line_no < first}
    for line in alarming:
        if (
            line.line_no in taken
            or wording(line.text) in usual
            or _HARMLESS.search(line.text[:500])
        ):
            continue
        incident.root = Clue(
            run=root.run,
            epoch=root.epoch,
            boot_id=root.boot_id,
            source_id=root.source_id,
            path=root.path,
            rank=line.rank,
            kind=LINE,
            line_no=extent.cite(line.line_no).line_no,
            first=line.line_no,
            last=line.line_no,
            ts=root.ts,
            last_ts=root.ts,
            warm_up=False,
            events=1,
            copies=None,
            message=line.text.strip(),
            process=None,
            extra=None,
            signature=built_in()["last-words"],
        )
        incident.clues.insert(0, incident.root)
        return
