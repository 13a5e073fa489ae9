"""One ingest, from paths to a commit."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass

from logscope.errors import LogscopeError
from logscope.ingestion.bookmarks import Bookmarks
from logscope.ingestion.cluster import Cluster, connect
from logscope.ingestion.identity import plan
from logscope.ingestion.inputs import Input, find_inputs
from logscope.ingestion.intake import Arrival, Intake
from logscope.ingestion.reading import read_here
from logscope.ingestion.regroup import commit, read_choices, read_sources, regroup
from logscope.ingestion.remote import find_remote
from logscope.ingestion.summary import FileRead, IngestSummary, Skipped
from logscope.runs.grouping import Grouping
from logscope.runs.grouping.records import Choice
from logscope.store.files import Facts
from logscope.store.folder import Folder, StorePath, open_folder
from logscope.store.tables import END
from logscope.store.transaction import Transaction, write
from logscope.wording import count
from logscope_parsers.reading.masking import mask_setting
from logscope_parsers.schemas import FACTS
from logscope_parsers.schemas.logs import PROBLEMS

_MOST_REASONS = 20


@dataclass
class Progress:
    """How an ingest reports on itself. Amounts are bytes."""

    waiting: Callable[[], None] = lambda: None
    start: Callable[[int], None] = lambda total: None
    advance: Callable[[int], None] = lambda amount: None


class NothingUsable(LogscopeError):
    def __init__(self, skipped: list[Skipped]) -> None:
        reasons = [f"  {path}: {reason}" for path, reason in skipped[:_MOST_REASONS]]
        if len(skipped) > _MOST_REASONS:
            reasons.append(f"  and {len(skipped) - _MOST_REASONS:,} more")
        super().__init__("\n".join(["Nothing was usable, and the store is unchanged.", *reasons]))


def ingest(
    paths: Iterable[str],
    store: StorePath = None,
    run: str | None = None,
    config: Mapping[str, str] | None = None,
    progress: Progress | None = None,
    cluster: str | None = None,
    bookmarks: Bookmarks | None = None,
) -> IngestSummary:
    """Read `paths` into the store, on Dask workers if `cluster` names any."""
    progress, paths, folder = progress or Progress(), list(paths), open_folder(store)
    looks = [_find(paths, folder)]  # the first is taken before a store is made for it
    is_stream = any(isinstance(item, Input) and item.tape for item in looks[0])

    def attempt(transaction: Transaction) -> IngestSummary:
        if not looks and is_stream:
            raise LogscopeError("The store or an input changed meanwhile; pipe the text in again.")
        found = looks.pop() if looks else _find(paths, folder)
        return _ingest(transaction, found, run, config or {}, progress, workers, bookmarks)

    with connect(cluster) if cluster else nullcontext() as workers:
        return write(folder, attempt, progress.waiting)


def _find(paths: list[str], folder: Folder) -> list[Input | Skipped]:
    found = list(find_inputs([path for path in paths if "://" not in path], folder))
    found += find_remote([path for path in paths if "://" in path], folder)
    if not any(isinstance(item, Input) for item in found):
        raise NothingUsable([item for item in found if isinstance(item, Skipped)])
    return found


def _ingest(
    transaction: Transaction,
    found: list[Input | Skipped],
    run: str | None,
    config: Mapping[str, str],
    progress: Progress,
    workers: Cluster | None,
    bookmarks: Bookmarks | None,
) -> IngestSummary:
    stored, old_choices = read_sources(transaction), read_choices(transaction)
    work = plan(found, stored, bookmarks.continues if bookmarks else None)
    progress.start(sum(job.input.size for job in work.jobs))
    intake = Intake(transaction, stored)
    reader = workers or bookmarks
    intake.take(work.jobs, reader.read if reader else read_here, progress.advance)
    for item, source in work.unchanged:
        intake.keep(source, item.root)

    sources = list(intake.sources.values())
    choices = _choices(old_choices, intake, run, config)
    touched = {*intake.changed, *(c.source_id for c in set(choices) - set(old_choices))}
    grouping = regroup(transaction, sources, choices, touched)

    summary = IngestSummary(str(transaction.folder), skipped=work.skipped + intake.skipped)
    facts = transaction.facts()
    summary.files = [_file(arrival, grouping, facts) for arrival in intake.arrivals]
    if all(file.kind == "text" for file in summary.files):
        cause = "it holds no log line or record that logscope knows"
        raise NothingUsable(
            summary.skipped + [Skipped(f.path, f.error or cause) for f in summary.files]
        )
    summary.warnings = intake.warnings + _problems(transaction, intake)
    if choices != old_choices or intake.changed.keys() & intake.sources.keys():
        commit(
            transaction, sources, choices, grouping, intake.changed, workers.map if workers else map
        )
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


def _file(arrival: Arrival, grouping: Grouping, facts: Facts) -> FileRead:
    source = arrival.source
    kind = source.kind if source.source_id in grouping.recognised else "text"
    runs = tuple(grouping.runs_of.get(source.source_id, ()))
    added = max(0, source.lines - arrival.old_lines)
    tables = tuple(t.name for t in FACTS.values() if t.public and facts.parts(t, source.source_id))
    return FileRead(source.path, arrival.status, kind, added, runs, source.error, tables)


def _problems(transaction: Transaction, intake: Intake) -> list[str]:
    fresh = {source: (line, END) for source, line in intake.changed.items()}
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
