"""Where did requests spend their time, and which were slowest or failed?"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from logscope.analyses.data_loss import all_sources
from logscope.analyses.requests.lookup import Followed, follow
from logscope.analyses.requests.summary import MOST_LISTED, Summary, summaries
from logscope.analyses.requests.visits import STAGES, Visit
from logscope.evidence import Evidence
from logscope.prose import command
from logscope.render import blocks as b
from logscope.render.cutting import cut
from logscope.review.presentation import Presentation
from logscope.runs.catalog import catalog
from logscope.runs.flags import flags
from logscope.sentences import requests as sentences
from logscope.sentences.requests import seconds
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope.wording import count, listing
from logscope_parsers.versions import PARSERS

_MOST_ROWS = 5
_MOST_VISITS = 12
_STAGE_NAMES = {"ttft": "to first token", "total": "in all"}
COLUMNS = {
    **dict.fromkeys(("run", "component", "request_id", "transfer_id", "outcome"), str),
    "status": int,
    "error": str,
    "time": datetime,
    **{f"{stage}_s": float for stage in ("total", *STAGES, "ttft")},
    **dict.fromkeys(("input_tokens", "cached_tokens", "output_tokens"), int),
    "path": str,
    "line_no": int,
}


class Requests(NamedTuple):
    summaries: Sequence[Summary] = ()
    followed: Followed | None = None
    advice: str = ""  # what to collect, if there is neither

    @property
    def visits(self) -> list[Visit]:
        listed = [visit for summary in self.summaries for visit in summary.listed]
        return self.followed.visits if self.followed else listed


def find(store: Snapshot, runs: Sequence[str], id: str | None = None) -> Requests:
    if id is not None:
        return Requests(followed=follow(store, runs, id))
    found = summaries(store, runs)
    return Requests(found, advice="" if found else _advice(store, runs))


def _advice(store: Snapshot, runs: Sequence[str]) -> str:
    arms = catalog(store).each(runs)
    names = {run for arm in arms for run in arm.run_names}
    logs = (one for one in all_sources(store) if one.kind == "log" and one.run in names)
    if any(log.parser_version < PARSERS for log in logs):
        return "An older release parsed these logs: run " + command("ingest", "--reparse")
    by_engine = {boot.engine: (arm, boot) for arm in arms for boot in arm.boots}
    spellings = (flags(store, *one).spelling("request_log") for one in by_engine.values())
    named = " or ".join(sorted(spelling.name for spelling in spellings if spelling))
    return "Ingest the router's log" + (f", or start the server with {named}." if named else ".")


def blocks(found: Requests) -> Iterator[b.Block]:
    if found.followed:
        yield from _followed(found.followed)
    elif not found.summaries:
        yield b.Absent("No single request is logged.", found.advice)
    for summary in found.summaries:
        first, *rest = sentences.findings(summary)
        yield from b.answered([f"{summary.arm}: {first}", *rest])
        yield from _summary(summary)


def _summary(summary: Summary) -> Iterator[b.Block]:
    if len(summary.counts) > 1 or summary.counts[0].aborted or summary.counts[0].expired:
        ends = ("finished", "failed", "aborted", "expired")
        rows: list[Sequence[b.Cell]] = [
            (one.component, one.requests, *(getattr(one, end) for end in ends))
            for one in summary.counts
        ]
        yield b.Table(("where", "logged", *ends), rows)
    if summary.times:
        header = ("where", "stage", "median", "p99", "longest", "share")
        yield _table(header, list(_time_rows(summary)), right=(2, 3, 4, 5))
    if remarks := " ".join(sentences.remarks(summary)):
        yield b.Paragraph(remarks, quiet=True)
    slow = cut(summary.slowest, _MOST_ROWS, "slow request")
    slowest = slow.shown
    if slowest:
        slow_rows = list(map(_slow_row, slowest))
        yield _table(("slowest", "where", "took", "longest stage"), slow_rows, right=(2,))
        yield from slow.note
        if slow.was_asked_for and len(slowest) == MOST_LISTED:
            said = f"These are the {MOST_LISTED} slowest. The table `requests` has all."
            yield b.Paragraph(said, quiet=True)
    fields: list[b.Field] = []
    failures = cut(summary.failures, _MOST_ROWS, "kind of failure", "kinds of failure")
    for one in failures.shown:
        fields.append(("Failed", sentences.failure(one)))
        fields.append(("Evidence", Evidence(one.path, one.line_no, "the first")))
    if failures.left_out:
        rarer = sum(one.requests for one in summary.failures[len(failures.shown) :])
        fields.append(("Failed", [f"{rarer:,} in other ways. ", failures.left_out]))
    examples = [*(one.request_id for one in summary.failures), *(v.request_id for v in slowest)]
    if example := next(filter(None, examples), None):
        fields.append(("Next", command("requests", example)))
    if fields:
        yield b.Fields(fields)


def _table(header: Sequence[str], rows: list[Sequence[b.Cell]], right: Sequence[int]) -> b.Table:
    """Only SGLang logs stages, so a last column that is empty is left out."""
    width = len(header) if any(row[-1] for row in rows) else len(header) - 1
    return b.Table(header[:width], [row[:width] for row in rows], right=right)


def _time_rows(summary: Summary) -> Iterator[Sequence[b.Cell]]:
    for time in summary.times:
        share = summary.share(time)
        yield (
            time.component,
            _STAGE_NAMES.get(time.stage, time.stage),
            *map(seconds, (time.median_s, time.p99_s, time.max_s)),
            "" if share is None else f"{share:.0%}",
        )


def _slow_row(visit: Visit) -> Sequence[b.Cell]:
    stages = visit.stages
    stage = max(stages, key=stages.__getitem__, default=None)
    longest = f"{stage} {seconds(stages[stage])}" if stage else ""
    return visit.request_id, visit.component, seconds(visit.total_s or 0), longest


def _followed(followed: Followed) -> Iterator[b.Block]:
    failed = any(visit.outcome == "failed" for visit in followed.visits)
    yield b.Answer(sentences.answer(followed), b.Tone.BAD if failed else b.Tone.PLAIN)
    places = grouped(followed.visits, lambda visit: (visit.run, visit.component))
    if (uses := max(map(len, places.values()))) > 1:
        yield b.Paragraph(f"The id was used for {count(uses, 'request')}.", quiet=True)
    visits = cut(followed.visits, _MOST_VISITS, "visit")
    yield from (*map(_card, visits.shown), *visits.note)


def _card(visit: Visit) -> b.Card:
    stages = [f"{stage} {seconds(took)}" for stage, took in visit.stages.items()]
    if visit.ttft_s is not None:
        stages.append(f"first token after {seconds(visit.ttft_s)}")
    tokens = {"in": visit.input_tokens, "cached": visit.cached_tokens, "out": visit.output_tokens}
    fields: list[b.Field] = [
        ("Stages", ", ".join(stages)),
        ("Tokens", listing(f"{n:,} {kind}" for kind, n in tokens.items() if n is not None)),
        ("Evidence", visit.evidence),
    ]
    badge = b.Badge(
        visit.component.upper(), b.Tone.BAD if visit.outcome == "failed" else b.Tone.PLAIN
    )
    when = f"{visit.time:%Y-%m-%d %H:%M:%S}" if visit.time else ""
    return b.Card(badge, visit.run, when, [sentences.ending(visit)], fields=fields)


def _records(found: Requests) -> list[dict[str, Any]]:
    return [visit._asdict() for visit in found.visits]


def _document(found: Requests) -> object:
    """The counts and times of each run, and the requests that the table lists."""

    def rows(values: Sequence[Any], summary: Summary) -> list[dict[str, Any]]:
        return [{"run": str(summary.arm), **value._asdict()} for value in values]

    return {
        "counts": [row for one in found.summaries for row in rows(one.counts, one)],
        "times": [row for one in found.summaries for row in rows(one.times, one)],
        "requests": _records(found),
    }


def _warning(found: Requests) -> str:
    if all(sum(c.requests for c in one.counts) <= len(one.listed) for one in found.summaries):
        return ""
    return (
        f"Only the first {MOST_LISTED} failed and the {MOST_LISTED} slowest requests of a run are "
        "listed. The table `requests` has all."
    )


PRESENTATION = Presentation(find, blocks, COLUMNS, _records, _document, _warning)
