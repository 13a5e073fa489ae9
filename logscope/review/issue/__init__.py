"""`report --issue`: one failure, as the bug templates of SGLang and vLLM ask for it.

It is always redacted. It gives no advice, since its reader is the engine's maintainer.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from logscope import __version__
from logscope.analyses.incidents.classify import classifier
from logscope.analyses.incidents.first_fault import find_incidents
from logscope.analyses.incidents.incident import Incident
from logscope.checks.verdict import Outcome, Verdict
from logscope.diagnosis.build_findings import FindingBuilder
from logscope.diagnosis.exceptions import exception_title
from logscope.diagnosis.finding import Finding
from logscope.diagnosis.sources import measured_events
from logscope.errors import LogscopeError
from logscope.render import blocks as b
from logscope.render.cutting import cut
from logscope.render.escaping import one_line
from logscope.render.markdown import as_markdown
from logscope.review.focus import Focus, verification
from logscope.review.issue import quoted_lines, recurrence, set_up
from logscope.review.redacting import checked, redactor_for
from logscope.runs.catalog import Arm
from logscope.runs.flags import flags
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import vocabularies

MOST_CHARS = 65_536  # GitHub's limit for the body of an issue
_MOST_TITLE_CHARS = 200  # GitHub takes 256
_MOST_ECHOES = 4


class _Room(NamedTuple):
    """How much a report may quote."""

    all_arguments: bool
    lines: int  # of one block
    line_chars: int


# These are tried in turn. The traceback is cut only after all else has gone.
_ROOMS = (
    _Room(True, 2000, 2000),
    _Room(False, 2000, 2000),
    _Room(False, 2000, 400),
    _Room(False, 400, 300),
    _Room(False, 120, 200),
    _Room(False, 30, 120),
)


class _Issue(NamedTuple):
    title: str
    sections: list[tuple[str, list[b.Block]]]
    all_arguments: list[b.Block]


def written_issue(store: Snapshot, focus: Focus) -> str:
    """The issue as Markdown. Its first block is the title."""
    found = _gathered(store, focus)
    redactor = redactor_for(store, found)
    found = redactor.blocks(found)
    for room in _ROOMS:
        text = checked(_laid_out(found, room), False, redactor)
        if len(text.encode()) <= MOST_CHARS:  # bytes, since GitHub counts some characters twice
            return text
    raise LogscopeError(
        f"The issue does not fit in {MOST_CHARS:,} characters. Attach `logscope report --redact`."
    )


def _gathered(store: Snapshot, focus: Focus) -> _Issue:
    arm = focus.arm(store)
    incidents = find_incidents(classifier(store), arm, measured_events(store, arm)).incidents
    incident = incidents[0] if incidents else None
    # A server that stopped fails many checks, and none of them adds to the reason why it stopped.
    failed = [] if incident and incident.fatal else _failed(store, focus)
    if not (incident or failed):
        raise LogscopeError(
            f"The run {arm} has no incident and fails no check, so there is no bug to report. "
            "Name another with --run, or leave out --issue for the whole review."
        )
    root = incident and incident.root
    boots = [boot for boot in arm.boots if root and boot.boot_id == root.boot_id]
    server = replace(arm, boots=tuple(boots)) if boots else arm
    known = flags(store, server, shown=root.engine if root else None)
    vocabulary = vocabularies().get(known.engine or "")
    sections: list[tuple[str, list[b.Block]]] = []
    verdicts = [block for verdict in failed for block in _verdict(verdict)]
    if incident:
        finding = FindingBuilder(store, arm).of_incident(incident)
        related = recurrence.related_runs(store, arm, finding)
        title = _title(incident, finding, server)
        sections += [
            ("Describe the bug", [*_described(store, incident, finding), *verdicts]),
            ("Just before it", list(quoted_lines.before(store, incident))),
            ("How often", list(recurrence.how_often(store, arm, incident, related))),
            ("Ruled out", list(recurrence.ruled_out(store, arm, server, incident, related))),
        ]
    else:
        title = failed[0].summary
        sections.append(("Describe the bug", verdicts))
    sections += [
        ("Reproduction", list(set_up.reproduction(store, server))),
        ("Environment", list(set_up.environment(store, server, known.engine))),
    ]
    prefix = vocabulary.issue_prefix if vocabulary else "[Bug]"
    return _Issue(f"{prefix} {title}", sections, list(set_up.all_arguments(store, server)))


def _title(incident: Incident, finding: Finding, server: Arm) -> str:
    """People search a tracker for an exception's own words, and for the model."""
    root = incident.root
    words = exception_title(root.traceback) if root.traceback and "type" in root.fields else None
    models = [model for model in sorted(server.models) if re.search("[a-z]{2}", model)]
    return (words or finding.title) + (f" ({models[0]})" if len(models) == 1 else "")


def _failed(store: Snapshot, focus: Focus) -> list[Verdict]:
    return [one for one in verification(store, focus).verdicts if one.verdict == Outcome.FAIL]


def _verdict(verdict: Verdict) -> Iterator[b.Block]:
    yield b.Paragraph([b.Marked(f"{verdict.check} fails."), " ", verdict.summary])
    details = cut(verdict.details, 3, "detail")
    yield from (*map(b.Paragraph, details.shown), *details.note)


def _described(store: Snapshot, incident: Incident, finding: Finding) -> Iterator[b.Block]:
    """What a kind of failure means in general is left out, since a maintainer knows it."""
    root = incident.root
    yield b.Answer(f"{finding.title.rstrip('.')}.")
    meaning = root.signature.meaning if root.signature else None
    yield from (b.Paragraph(detail) for detail in finding.details if detail != meaning)
    if finding.quote and not root.source_id:
        yield quoted_lines.code_block([finding.quote])
    yield from quoted_lines.fault(store, incident)
    if echoes := list(dict.fromkeys(one.title for one in finding.echoes if one.role != "gap")):
        first = cut(echoes, _MOST_ECHOES, "echo", "echoes")
        yield from (b.Paragraph(f"What followed: {'. '.join(first.shown)}."), *first.note)


def _laid_out(found: _Issue, room: _Room) -> str:
    title = b.clipped(one_line(found.title), _MOST_TITLE_CHARS).partition(" … ")[0]
    # The title is pasted into a field of plain text, so it stands in a block and is not escaped.
    parts = [as_markdown([b.Quote(title)])]
    for heading, blocks in found.sections:
        if heading == "Reproduction" and room.all_arguments:
            blocks = [*blocks, *found.all_arguments]
        if blocks:
            parts += [f"### {heading}", as_markdown(_fitted(block, room) for block in blocks)]
    parts.append(
        f"Made by logscope {__version__}. Hosts, addresses, paths, prompts and responses are redacted."
    )
    return "\n\n".join(parts) + "\n"


def _fitted(block: b.Block, room: _Room) -> b.Block:
    """A long block loses its middle, since a traceback says most at its two ends."""
    if isinstance(block, b.Folded):
        return block._replace(blocks=[_fitted(inner, room) for inner in block.blocks])
    if not (isinstance(block, b.Table) and block.style == b.Style.CODE):
        return block
    lines = [b.clipped(str(line), room.line_chars) for (line,) in block.rows]
    if (extra := len(lines) - room.lines) > 0:
        head = room.lines // 3
        lines[head : head + extra] = [f"[{extra:,} lines are left out to fit GitHub's limit]"]
    return quoted_lines.code_block(lines)
