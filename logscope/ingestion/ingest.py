"""One ingest, from paths to a commit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from logscope.errors import LogscopeError
from logscope.ingestion.bookmarks import Bookmarks
from logscope.ingestion.cluster import Cluster, connect
from logscope.ingestion.copies import adopt_uploads, placed
from logscope.ingestion.grouping_output import Regrouping
from logscope.ingestion.identity import plan
from logscope.ingestion.inputs import Input, find_inputs
from logscope.ingestion.links import at_stored_paths
from logscope.ingestion.processes import ProcessPool
from logscope.ingestion.reading import TaskReader, read_on_pool
from logscope.ingestion.regroup import commit, read_overrides, read_sources, regroup
from logscope.ingestion.remote import find_remote
from logscope.ingestion.source_updates import InputOutcome, SourceUpdater
from logscope.ingestion.summary import FileRead, IngestSummary, Skipped
from logscope.ingestion.unread_files import UNRECOGNISED, Listing, deleted_partial_sources, remember
from logscope.runs.grouping.records import Source, UserOverride
from logscope.store.files import Facts
from logscope.store.folder import Folder, StorePath
from logscope.store.manifest import read_manifest
from logscope.store.opening import open_folder
from logscope.store.tables import END
from logscope.store.transaction import Transaction, write
from logscope.wording import count
from logscope_parsers.reading.masking import mask_setting
from logscope_parsers.schemas import FACTS
from logscope_parsers.schemas.logs import PROBLEMS

_MOST_REASONS = 20


@dataclass
class IngestProgress:
    """Callbacks through which an ingest reports its progress, in bytes."""

    waiting: Callable[[], None] = lambda: None
    start: Callable[[int], None] = lambda total: None
    advance: Callable[[int], None] = lambda amount: None


class NothingUsable(LogscopeError):
    def __init__(self, skipped: list[Skipped], texts: Sequence[Source] = ()) -> None:
        """`texts` are files that were read, and in which nothing was recognised."""
        self.skipped, self.texts = skipped, texts
        skipped = skipped + [Skipped(text.path, text.error or UNRECOGNISED) for text in texts]
        reasons = [f"  {path}: {reason}" for path, reason in skipped[:_MOST_REASONS]]
        if len(skipped) > _MOST_REASONS:
            reasons.append(f"  and {len(skipped) - _MOST_REASONS:,} more")
        super().__init__("\n".join(["Nothing was usable, and no record was added.", *reasons]))


def ingest(
    paths: Iterable[str],
    store: StorePath = None,
    run: str | None = None,
    config: Mapping[str, str] | None = None,
    progress: IngestProgress | None = None,
    cluster: str | None = None,
    bookmarks: Bookmarks | None = None,
) -> IngestSummary:
    """Read `paths` into the store, on Dask workers if `cluster` names any."""
    progress, paths, folder = progress or IngestProgress(), list(paths), open_folder(store)
    found = _find(paths, folder)  # taken first, so that unusable input creates no store
    listing = Listing(paths, found, run)
    try:
        if not any(isinstance(item, Input) for item in found):
            raise NothingUsable([item for item in found if isinstance(item, Skipped)])
        return _write(folder, listing, config or {}, progress, cluster, bookmarks)
    except NothingUsable as error:
        if (manifest := read_manifest(folder)) and manifest.tables:
            write(folder, partial(_remember_unusable, listing, error), progress.waiting)
        raise


def _remember_unusable(listing: Listing, error: NothingUsable, transaction: Transaction) -> None:
    if remember(transaction, listing, error.skipped, read_sources(transaction), error.texts):
        transaction.commit()


def _write(
    folder: Folder,
    listing: Listing,
    config: Mapping[str, str],
    progress: IngestProgress,
    cluster: str | None,
    bookmarks: Bookmarks | None,
) -> IngestSummary:
    listings = [listing.found]
    is_stream = any(isinstance(item, Input) and item.stream_buffer for item in listings[0])

    def attempt(transaction: Transaction) -> IngestSummary:
        if not listings and is_stream:
            raise LogscopeError("The store or an input changed meanwhile; pipe the text in again.")
        found = listings.pop() if listings else _find(listing.given, folder)
        return ingest_listing(
            transaction, listing._replace(found=found), config, progress, workers, bookmarks
        )

    with connect(cluster) if cluster else ProcessPool() as workers:
        return write(folder, attempt, progress.waiting)


def _find(paths: Sequence[str], folder: Folder) -> list[Input | Skipped]:
    found = list(find_inputs([path for path in paths if "://" not in path], folder))
    found += find_remote([path for path in paths if "://" in path], folder)
    return found


def ingest_listing(
    transaction: Transaction,
    listing: Listing,
    config: Mapping[str, str],
    progress: IngestProgress,
    workers: Cluster | ProcessPool,
    bookmarks: Bookmarks | None,
) -> IngestSummary:
    stored, old_overrides = read_sources(transaction), read_overrides(transaction)
    found = placed(at_stored_paths(listing.found, stored), stored, transaction.facts)
    listing = listing._replace(found=found)
    adopt_uploads(listing.found, stored)
    work = plan(listing.found, stored, bookmarks.continues if bookmarks else None)
    progress.start(sum(pending.input.size for pending in work.to_parse))
    updater = SourceUpdater(transaction, stored)
    updater.take(work.to_parse, _reader(workers, bookmarks), progress.advance)
    for item, source in work.unchanged:
        updater.keep(source, item.root)

    sources = list(updater.sources.values())
    for source in deleted_partial_sources(listing, sources):
        source.current = False
        updater.changed.setdefault(source.source_id, source.lines + 1)
    overrides = _updated_overrides(old_overrides, updater, listing.run, config)
    touched = {*updater.changed, *(c.source_id for c in set(overrides) - set(old_overrides))}
    grouping = regroup(transaction, sources, overrides, touched)

    summary = IngestSummary(str(transaction.folder), skipped=work.skipped + updater.skipped)
    facts = transaction.facts()
    summary.files = [_file(outcome, grouping, facts) for outcome in updater.outcomes]
    texts = [o.source for o in updater.outcomes if o.source.source_id not in grouping.recognised]
    if len(texts) == len(summary.files):
        raise NothingUsable(summary.skipped, texts)
    summary.warnings = updater.warnings + _problems(transaction, updater)
    understood = [source for source in sources if source.source_id in grouping.recognised]
    unread_changed = remember(transaction, listing, summary.skipped, understood, texts)
    sources_changed = updater.changed.keys() & updater.sources.keys()
    if overrides != old_overrides or sources_changed or unread_changed:
        summary.warnings += commit(
            transaction,
            sources,
            overrides,
            grouping,
            updater.changed,
            workers.map,
        )
    return summary


def _reader(workers: Cluster | ProcessPool, bookmarks: Bookmarks | None) -> TaskReader:
    if isinstance(workers, Cluster):
        return workers.read
    return bookmarks.read if bookmarks else partial(read_on_pool, workers)


def _updated_overrides(
    old: list[UserOverride], updater: SourceUpdater, run: str | None, config: Mapping[str, str]
) -> list[UserOverride]:
    """The stored overrides and the new ones, which for a grown log apply from its new lines on."""
    moved = (c._replace(source_id=updater.successors.get(c.source_id, c.source_id)) for c in old)
    overrides = {
        override[:3]: override for override in moved if override.source_id in updater.sources
    }
    latest = {(override.source_id, override.key): override for override in overrides.values()}
    given: dict[str | None, str] = {key: mask_setting(key, value) for key, value in config.items()}
    if run:
        given[None] = run
    for outcome in updater.outcomes:
        source = outcome.source
        grown = outcome.status == "grown" and source.kind == "log"
        for key, value in given.items():
            before = latest.get((source.source_id, key))
            if before is None or before.value != value:
                from_line = outcome.old_lines + 1 if grown else before.from_line if before else 0
                override = UserOverride(source.source_id, from_line, key, value)
                overrides[override[:3]] = override
    return list(overrides.values())


def _file(outcome: InputOutcome, grouping: Regrouping, facts: Facts) -> FileRead:
    source = outcome.source
    kind = source.kind if source.source_id in grouping.recognised else "text"
    runs = tuple(grouping.runs_of.get(source.source_id, ()))
    added = max(0, source.lines - outcome.old_lines)
    tables = tuple(t.name for t in FACTS.values() if t.public and facts.parts(t, source.source_id))
    return FileRead(source.path, outcome.status, kind, added, runs, source.error, tables)


def _problems(transaction: Transaction, updater: SourceUpdater) -> list[str]:
    fresh = {source: (line, END) for source, line in updater.changed.items()}
    rows = transaction.facts().read(PROBLEMS, fresh, ("source_id", "line_no", "message"))
    warnings = []
    for (source_id,), mine in rows.group_by("source_id", maintain_order=True):
        source = updater.sources[source_id]
        _, line_no, message = mine.row(0)
        others = mine.height - 1
        more = f" ({count(others, 'more problem')} in this file)" if others else ""
        warnings.append(f"{source.path}:{source.cite(line_no)}: {message}{more}")
    return warnings
