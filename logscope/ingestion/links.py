"""Recognises a stored file that is reached by another path: a link, or a linked folder."""

import os
from dataclasses import replace
from functools import cache

from logscope.ingestion.identity import starts_with
from logscope.ingestion.inputs import Input, is_shared_by_runs
from logscope.ingestion.summary import Skipped
from logscope.runs.grouping.records import Source


def at_stored_paths(found: list[Input | Skipped], sources: list[Source]) -> list[Input | Skipped]:
    """The same inputs, where each that is a stored file, or lies beside one, has the stored path."""
    stored = {s.path: s for s in sources if s.current and os.path.isabs(s.path)}
    new = [item for item in found if os.path.isabs(item.path) and item.path not in stored]
    if not (new and stored):
        return found
    real = cache(os.path.realpath)

    def identity(path: str) -> object:
        try:
            status = os.stat(path)
        except OSError:  # a member of an archive
            return real(path)
        return status.st_dev, status.st_ino

    by_identity = {identity(path): source for path, source in stored.items()}
    folders = {s.folder: s.folder for s in stored.values()}  # looked up by real paths only
    paths = {}
    for item in new:
        source = by_identity.get(identity(item.path))
        if isinstance(item, Input) and source and _is_still(source, item, real(source.path)):
            folders[real(source.folder)] = source.folder
            if not is_shared_by_runs(os.path.basename(item.path)):
                paths[item.path] = source.path
    for item in new:
        folder, name = os.path.split(item.path)
        if folders.get(real(folder), folder) != folder:
            paths.setdefault(item.path, os.path.join(folders[real(folder)], name))
    moved = (_at(item, paths[item.path]) if item.path in paths else item for item in found)
    return list({item.path: item for item in moved}.values()) if paths else found


def _is_still(source: Source, item: Input, real_path: str) -> bool:
    """A link that was stored, such as `latest`, may point to another file by now."""
    if real_path == source.path or (source.size, source.mtime_ns) == (item.size, item.mtime_ns):
        return True
    return source.kind == "log" and starts_with(item.document, source)


def _at(item: Input | Skipped, path: str) -> Input | Skipped:
    if isinstance(item, Skipped):
        return item._replace(path=path)
    item.document.path = path
    return replace(item, root=None)
