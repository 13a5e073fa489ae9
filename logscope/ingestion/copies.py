"""Gives paths to uploads and to the files of a piped archive, which are known by their content.

A file that the store holds takes the stored path, and so does a longer or shorter copy of a stored
log. Any other lies in a folder of its upload's own, such as `<upload-2>`.
"""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace

from logscope.ingestion.identity import is_copy, is_log, stored_copies
from logscope.ingestion.inputs import UNPLACED, Input
from logscope.ingestion.shorter_copies import longer_logs
from logscope.ingestion.summary import Skipped
from logscope.runs.grouping.folders import ancestors, upload_folder, upload_number
from logscope.runs.grouping.records import Source
from logscope.sequences import grouped
from logscope.store.files import Facts

_SHARED_KINDS = ("settings", "surroundings")  # equal files of these kinds serve unrelated runs


def placed(
    found: list[Input | Skipped], sources: list[Source], facts: Callable[[], Facts]
) -> list[Input | Skipped]:
    """The same inputs, where each that came without a path has the one that it will be stored at."""
    pathless = [item for item in found if item.path.startswith(UNPLACED)]
    if not pathless:
        return found
    others = [item for item in found if not item.path.startswith(UNPLACED)]
    return list(
        {item.path: item for item in (*_place(pathless, sources, facts()), *others)}.values()
    )


def _place(
    found: list[Input | Skipped], sources: list[Source], facts: Facts
) -> list[Input | Skipped]:
    stored = {source.path: source for source in sources if source.current}
    inputs = [item for item in found if isinstance(item, Input)]
    known = stored_copies(inputs, [s for s in stored.values() if s.kind not in _SHARED_KINDS])
    unknown = [item for item in inputs if item.path not in known]
    taken = {source.path for source in known.values()}
    shorter = longer_logs(unknown, [s for s in stored.values() if s.path not in taken], facts)
    known |= shorter
    rest = [item for item in found if item.path not in known]
    paths = _beside_known(rest, known, stored)
    if paths is None:
        if any(_joins_a_log(item) for item in rest):
            known = {}  # apart from its own log, such a file could join a wrong one
        folder = upload_folder(max(_upload_numbers(sources), default=0) + 1)
        paths = {item.path: folder + item.path.removeprefix(UNPLACED) for item in found}
    paths |= {path: source.path for path, source in known.items()}
    return [_at(item, paths[item.path], stored, item.path in shorter) for item in found]


def _upload_numbers(sources: list[Source]) -> Iterator[int]:
    for source in sources:
        yield from filter(None, map(upload_number, [source.path, *(source.former_paths or ())]))


def _joins_a_log(item: Input | Skipped) -> bool:
    return isinstance(item, Input) and not is_log(item)


def _beside_known(
    rest: list[Input | Skipped], known: dict[str, Source], stored: dict[str, Source]
) -> dict[str, str] | None:
    """Paths that put the other files beside the known ones; None unless each finds its place free."""
    folders: dict[str, str] = {}
    for path, source in known.items():
        pairs = zip(ancestors(posixpath.dirname(path)), ancestors(source.folder), strict=False)
        for uploaded, kept in pairs:
            folders.setdefault(uploaded, kept)
            if posixpath.basename(uploaded) != posixpath.basename(kept):
                break
    paths = {}
    for item in rest:
        folder = next((above for above in ancestors(item.path) if above in folders), None)
        if folder is None:
            return None
        path = paths[item.path] = folders[folder] + item.path.removeprefix(folder)
        if isinstance(item, Input) and not _may_take(item, path, stored.get(path)):
            return None
    return paths


def _may_take(item: Input, path: str, holder: Source | None) -> bool:
    """An upload replaces nothing, and adds no launch to a folder that was ingested by its path."""
    if holder:
        return is_copy(item, holder)
    return bool(upload_number(path)) or not is_log(item)


def _at(
    item: Input | Skipped, path: str, stored: dict[str, Source], is_shorter: bool
) -> Input | Skipped:
    if isinstance(item, Skipped):
        return item._replace(path=path)
    root = item.root and path.removesuffix(item.path.removeprefix(item.root))
    item.document.path = path
    if (source := stored.get(path)) is None:
        return replace(item, root=root)
    if is_shorter or source.size == item.size:
        # With the stored size and time, a file counts as unchanged, and is not read again.
        return replace(item, root=source.root, size=source.size, mtime_ns=source.mtime_ns)
    return replace(item, root=source.root)


def adopt_uploads(found: list[Input | Skipped], sources: list[Source]) -> None:
    """Move the sources of an upload to the files' own paths, if these inputs hold all of them."""
    uploads = grouped((s for s in sources if s.current), lambda source: upload_number(source.path))
    taken = {source.path for source in uploads.pop(None, [])}
    if not uploads:
        return
    inputs = [item for item in found if isinstance(item, Input) and not item.stream_buffer]
    free = [item for item in inputs if item.path not in taken and not upload_number(item.path)]
    copies = stored_copies(free, [source for uploaded in uploads.values() for source in uploaded])
    paths = {source.source_id: path for path, source in copies.items()}
    for uploaded in uploads.values():
        if all(source.source_id in paths for source in uploaded):
            for source in uploaded:
                source.move_to(paths[source.source_id])
                source.size = -1  # it is read again, which records the move
