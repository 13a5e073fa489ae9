"""One ingest, from paths to a commit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from logscope.errors import LogscopeError
from logscope.grouping import Grouping
from logscope.grouping.records import Choice
from logscope.ingestion.identity import plan
from logscope.ingestion.inputs import Skipped, find_inputs
from logscope.ingestion.intake import Arrival, Intake
from logscope.ingestion.overlaps import mark_repeats
from logscope.ingestion.regroup import commit, read_choices, read_sources, regroup
from logscope.ingestion.summary import FileRead, IngestSummary
from logscope.store.folder import StorePath, open_folder
from logscope.store.transaction import Transaction, writing
from logscope.wording import count
from logscope_parsers.reading.masking import mask_setting
from logscope_parsers.schemas.logs import PROBLEMS

_MOST_REASONS = 20


@dataclass
class Progress:
    """How an ingest reports on itself. Amounts are bytes."""

    waiting: Callable[[], None] = lambda: None
    start: Callable[[int], None] = lambda total: None
    advance: Callable[[int], None] = lambda amount: None


def ingest(
    paths: Iterable[str],
    store: StorePath = None,
    run: str | None = None,
    config: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> IngestSummary:
    """Read `paths` into the store. Raise `LogscopeError` if nothing in them was usable."""
    progress = progress or Progress()
    folder = open_folder(store)
    found = list(find_inputs(paths, folder))
    if all(isinstance(item, Skipped) for item in found):
        raise _nothing_usable([item for item in found if isinstance(item, Skipped)])
    with writing(folder, progress.waiting) as transaction:
        stored, old_choices = read_sources(transaction), read_choices(transaction)
        work = plan(found, stored)
        progress.start(sum(job.input.size for job in work.jobs))
        intake = Intake(transaction, stored)
        intake.take(work.jobs, progress.advance)
        for item, source in work.unchanged:
            intake.arrivals.append(Arrival(source, "unchanged", source.lines))
            if item.root and not source.root:
                source.root = item.root
                intake.changed[source.source_id] = source.lines + 1

        sources = list(intake.sources.values())
        choices = _choices(old_choices, intake, run, config or {})
        named = {choice.source_id: choice.value for choice in choices if choice.key is None}
        touched = {
            *intake.changed,
            *(choice.source_id for choice in set(choices) - set(old_choices)),
        }
        mark_repeats(sources, touched, named, transaction.facts())
        grouping = regroup(transaction, sources, choices)

        summary = IngestSummary(str(folder), skipped=work.skipped + intake.skipped)
        summary.files = [_file(arrival, grouping) for arrival in intake.arrivals]
        if all(file.kind == "text" for file in summary.files):
            cause = "it holds no log line or record that logscope knows"
            unknown = [Skipped(file.path, file.error or cause) for file in summary.files]
            raise _nothing_usable(summary.skipped + unknown)
        summary.warnings = intake.warnings + _problems(transaction, intake)
        if choices != old_choices or intake.changed.keys() & intake.sources.keys():
            commit(transaction, sources, choices, grouping, intake.changed)
        return summary


def _choices(
    old: list[Choice], intake: Intake, run: str | None, config: Mapping[str, str]
) -> list[Choice]:
    """The stored choices and the new. One given for a grown log holds from its new lines on."""
    moved = (c._replace(source_id=intake.successors.get(c.source_id, c.source_id)) for c in old)
    choices = {choice[:3]: choice for choice in moved if choice.source_id in intake.sources}
    latest = {(choice.source_id, choice.key): choice for choice in choices.values()}
    given: dict[str | None, str] = {key: mask_setting(key, value) for key, value in config.items()}
    if run:
        given[None] = run
    for arrival in intake.arrivals:
        source = arrival.source
        grown = arrival.status == "grown" and source.kind == "log"
        for key, value in given.items():
            before = latest.get((source.source_id, key))
            if before is None or before.value != value:
                from_line = arrival.old_lines + 1 if grown else before.from_line if before else 0
                choices[source.source_id, from_line, key] = Choice(
                    source.source_id, from_line, key, value
                )
    return list(choices.values())


def _file(arrival: Arrival, grouping: Grouping) -> FileRead:
    source = arrival.source
    kind = source.kind if source.source_id in grouping.recognised else "text"
    runs = tuple(grouping.runs_of.get(source.source_id, ()))
    added = max(0, source.lines - arrival.old_lines)
    return FileRead(source.path, arrival.status, kind, added, runs, source.error)


def _problems(transaction: Transaction, intake: Intake) -> list[str]:
    fresh = {source: (line, 1 << 62) for source, line in intake.changed.items()}
    rows = transaction.facts().read(PROBLEMS, fresh, ("source_id", "line_no", "message"))
    warnings = []
    for (source_id,), mine in rows.group_by("source_id", maintain_order=True):
        source = intake.sources[source_id]
        _, line_no, message = mine.row(0)
        more = (
            f" ({count(mine.height - 1, 'more problem')} in this file)" if mine.height > 1 else ""
        )
        warnings.append(f"{source.path}:{source.cite(line_no)}: {message}{more}")
    return warnings


def _nothing_usable(skipped: list[Skipped]) -> LogscopeError:
    reasons = [f"  {path}: {reason}" for path, reason in skipped[:_MOST_REASONS]]
    if len(skipped) > _MOST_REASONS:
        reasons.append(f"  and {len(skipped) - _MOST_REASONS:,} more")
    return LogscopeError("\n".join(["Nothing was usable, and the store is unchanged.", *reasons]))
