"""The lines themselves: merged by time, or around a piece of evidence."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta

from logscope.analyses.browsing import merged
from logscope.analyses.browsing.excerpts import Excerpt, TableRow, excerpts
from logscope.analyses.browsing.lines import LogLine
from logscope.evidence import Evidence
from logscope.render import blocks as b
from logscope.render.tables import cell
from logscope.store.snapshot import Snapshot
from logscope.wording import count
from logscope_parsers.reading.colours import uncoloured

_LINE_CHARS = 400
_CITED_CHARS = 20_000
RADIUS, MOST_RADIUS = 12, 1000  # lines on each side of a piece of evidence
# Of a response, all other text may repeat what was said.
_IMPERSONAL = ("model", "finish_reason", "detector", "damaged", "kind")


def answer(run: str, page: merged.Page, filtered: bool) -> b.Answer:
    if not page.lines:
        if filtered:
            return b.Answer(f"No line of {run} matches. Clear a filter, or widen the time.")
        return b.Answer(f"{run} has no log. Collect the server's stdout and stderr, of every node.")
    which = count(len(page.lines), "matching line" if filtered else "line")
    lead = {(True, True): "", (True, False): "The last ", (False, True): "The first "}.get(
        (bool(page.earlier), bool(page.later)), "All " if len(page.lines) > 1 else ""
    )
    first, last = page.lines[0].ts, page.lines[-1].ts
    when = ""
    if first and last:
        day = "" if first.date() == last.date() else f"{last:%Y-%m-%d} "
        when = f", from {first:%Y-%m-%d %H:%M:%S} to {day}{last:%H:%M:%S}"
    return b.Answer(f"{lead}{which} of {run}{when}.")


def table(
    lines: Sequence[LogLine], search: str = "", cited: int | None = None, most: int = _CITED_CHARS
) -> b.Table:
    def text(line: LogLine) -> list[b.Inline]:
        kind: list[b.Inline] = [b.Badge(line.event, b.Tone.PLAIN), " "] if line.event else []
        if line.line_no == cited:
            whole = b.clipped(uncoloured(line.text), most)
            return [*kind, b.Marked(whole or " ") if len(lines) > 1 else whole]
        return [*kind, *_found(uncoloured(line.text), uncoloured(search))]

    return b.Table((), [(line.place, text(line)) for line in lines], style=b.Style.CODE)


def _found(text: str, search: str) -> list[b.Inline]:
    """The line with its matches marked. A long one starts near the first."""
    if not search:
        return [b.clipped(text, _LINE_CHARS)]
    pattern = re.compile(f"({re.escape(search)})", re.IGNORECASE)
    if (first := pattern.search(text)) and first.end() > _LINE_CHARS // 2 < len(text) // 2:
        text = "… " + text[max(0, first.start() - _LINE_CHARS // 4) :]
    pieces = pattern.split(b.clipped(text, _LINE_CHARS))
    return [b.Marked(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def evidence(
    store: Snapshot, place: Evidence, radius: int = RADIUS, run: str | None = None
) -> Iterator[b.Block]:
    """Of a file that was overwritten, the text of `run` comes first."""
    found = excerpts(store, place, radius)
    found.sort(key=lambda excerpt: run not in (str(excerpt.run), excerpt.run.run))
    name = b.place_name(place)
    if not found:
        yield b.Answer(f"{name} is not in the store. Ingest that file again.", b.Tone.UNSURE)
        return
    if len(found) > 1:
        yield b.Answer(f"{name} was overwritten: the store holds {len(found)} texts of it.")
    for excerpt in found:
        line = next((line for line in excerpt.lines if line.line_no == place.line_no), None)
        who = f" by {line.rank}" if line and line.rank else ""
        when = f" at {line.ts:%Y-%m-%d %H:%M:%S}" if line and line.ts else ""
        written = f"was logged{who}{when}, in" if who or when else "belongs to"
        said = f"{name} {written} run {excerpt.run}."
        yield b.Heading(said) if len(found) > 1 else b.Answer(said)
        ways_on = [b.Paragraph(_ways_on(place, excerpt, line, radius))] if excerpt.lines else []
        yield from (*ways_on, *quoted(excerpt, place))
        if len(excerpt.lines) > 2 * RADIUS + 1:
            yield from ways_on


def quoted(excerpt: Excerpt, place: Evidence, most: int = _CITED_CHARS) -> Iterator[b.Block]:
    if excerpt.lines:
        yield table(excerpt.lines, cited=place.line_no, most=most)
    elif excerpt.records:
        yield b.Table(
            (), [(r.table, _fields(r, most)) for r in excerpt.records], style=b.Style.CODE
        )
    else:
        yield b.Paragraph("The store keeps no text of this row: open the file.", quiet=True)


def _fields(record: TableRow, most: int) -> list[b.Inline]:
    words: list[b.Inline] = []
    for name, value in record.fields.items():
        text = b.clipped(cell(value), most)
        private = record.table == "responses" and name not in _IMPERSONAL and isinstance(value, str)
        words += [f"{name}: ", b.Private(text) if private else text, "\n"]
    return words[:-1]


def _ways_on(place: Evidence, excerpt: Excerpt, line: LogLine | None, radius: int) -> b.Words:
    here = {"file": place.path, "line": str(place.line_no), "around": str(radius * 4)}
    has_more = len(excerpt.lines) < excerpt.length and radius < MOST_RADIUS
    links = [b.Link("More lines", here)] if has_more else []
    if line and line.ts:
        start = f"{line.ts - timedelta(seconds=2):%Y-%m-%dT%H:%M:%S}"
        links.append(b.Link("All ranks at this time", {"run": str(excerpt.run), "from": start}))
    return b.joined([*links, b.Link("The whole run", {"run": str(excerpt.run)})], " · ")
