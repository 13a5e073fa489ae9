"""Puts an incident into words: its first fault, with its echoes beneath it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from logscope.diagnosis.clues import Clue, Reader, seconds_between
from logscope.diagnosis.finding import Finding
from logscope.diagnosis.incidents import Incident
from logscope.diagnosis.signatures import built_in
from logscope.wording import count, duration, listing

_MOST_QUOTED = 600
_MOST_CITED = 4


def told(run: str, incident: Incident, reader: Reader) -> Finding:
    root = incident.root
    groups = _grouped(incident.clues)
    own = groups.pop(_key(root), [])
    finding = tell(run, [root, *(clue for clue in own if clue is not root)])
    details = [*incident.details, *finding.details, *_circumstances(incident, reader)]
    echoes = [as_echo(tell(run, clues)) for clues in groups.values()]
    echoes += _folded_by_ray(run, incident.clues)
    return replace(finding, details=tuple(details), echoes=tuple(echoes))


def with_repeats(finding: Finding, first: Incident, repeats: Sequence[Incident]) -> Finding:
    if not repeats:
        return finding
    boots = {one.root.boot_id for one in (first, *repeats)}
    times = count(len(boots), "boot") if len(boots) > 1 else count(len(repeats) + 1, "time")
    again = (one.root.cite("again") for one in repeats[:_MOST_CITED])
    title = f"{finding.title}: {times}, the same error"
    return replace(finding, title=title, evidence=(*finding.evidence, *again))


def _grouped(clues: Iterable[Clue]) -> dict[object, list[Clue]]:
    """Clues that one finding can stand for."""
    groups: dict[object, list[Clue]] = {}
    for clue in clues:
        if clue.signature and clue.role != "note":
            groups.setdefault(_key(clue), []).append(clue)
    return groups


def _key(clue: Clue) -> object:
    assert clue.signature
    unknown = clue.role == "cause" and not clue.specific and "type" in clue.fields
    return clue.signature.id, clue.fields["type"] if unknown else None


def tell(run: str, clues: Sequence[Clue]) -> Finding:
    """A finding in the words of the first clue's signature."""
    first = clues[0]
    assert first.signature
    writers = list(dict.fromkeys(clue.writer for clue in clues if clue.writer))
    records = sum(clue.events + (clue.copies or 0) for clue in clues)
    details = []
    if records > 1:
        by = f", by {listing(writers)}" if writers else ""
        details.append(f"Logged {records:,} times{by}.")
    if where := first.fields.get("where"):
        details.append(f"Raised at {where.removeprefix('File ')}.")
    if earlier := first.fields.get("first"):
        details.append(f"It began as: {shortened(earlier)}")
    cited = dict.fromkeys(clue.cite() for clue in clues)
    finding = first.signature.finding(
        run, shortened(first.message), list(cited)[:_MOST_CITED], details, first.ts
    )
    title = finding.title
    if first.role == "cause" and not first.specific and (name := first.fields.get("type")):
        title = f"{title}: {name}"
    if first.role == "cause" and first.rank:
        title = f"{title} ({first.rank})"
    return replace(finding, title=title)


def shortened(text: str) -> str:
    text = text.strip()
    return text if len(text) <= _MOST_QUOTED else text[: _MOST_QUOTED - 3] + "..."


def as_echo(finding: Finding) -> Finding:
    """Whatever it would be alone, after the first fault it is a consequence."""
    if finding.role == "gap":
        return finding
    meaning = built_in()[finding.signature].meaning if finding.signature in built_in() else None
    details = tuple(detail for detail in finding.details if detail != meaning)
    return replace(
        finding, role="symptom", details=details, next_step="Start from the first fault.", echoes=()
    )


def _circumstances(incident: Incident, reader: Reader) -> Iterator[str]:
    root, boot, work = incident.root, reader.boot(incident.root), reader.last_work(incident.root)
    if not incident.stopped and root.outlived and root.fatal:
        yield "Work was logged later: the server was restarted, or only a part of it had failed."
    elif not incident.stopped:
        yield "The server went on." if root.outlived else "Nothing shows that a server stopped."
    elif boot and boot.started and not boot.ready_ts and not work:
        yield "The server never became ready."
    elif heartbeat := root.fields.get("last_heartbeat"):
        yield f"The last heartbeat was at {heartbeat}."
    elif work and (idle := seconds_between(work.work_ts, root.ts) or 0) >= 30:
        yield f"The last work was logged {duration(idle)} earlier."


def _folded_by_ray(run: str, clues: Iterable[Clue]) -> list[Finding]:
    folded = next((clue for clue in clues if clue.copies), None)
    if not folded:
        return []
    quote = f"{shortened(folded.message)} [repeated {folded.copies}x across cluster]"
    return [built_in()["E2"].finding(run, quote, [folded.cite()], ts=folded.ts)]
