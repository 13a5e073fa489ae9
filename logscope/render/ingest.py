"""An ingest's summary: what was read, what was skipped and why, and what to run next."""

import os
from collections import Counter
from collections.abc import Iterator

from logscope.ingestion.summary import FileRead, IngestSummary
from logscope.render.escaping import short_path
from logscope.render.text import Line, capped, heading, labelled, labelled_rows, sentence, table
from logscope.wording import count, listing

_MOST_ROWS = 20
_NOUNS = {
    "log": ("log", None),
    "text": ("file of plain text", "files of plain text"),
    "responses": ("file of responses", "files of responses"),
    "settings": ("settings file", None),
    "benchmark": ("benchmark result", None),
    "probe": ("probe recording", None),
}
_RESULTS = {"benchmarks": "benchmark", "responses": "responses"}
_NEXT = {
    "log": ("verify capture-preserved", "diagnose"),
    "dump": ("hangs",),
    "responses": ("corruption",),
    "benchmark": ("throughput",),
    "trace": ("streams",),
    "probe": ("verify no-races",),
}


def as_text(summary: IngestSummary, store_flag: str) -> Iterator[Line]:
    files = summary.files
    states = listing(f"{n:,} {status}" for status, n in Counter(f.status for f in files).items())
    lines = sum(file.added for file in files if file.kind in ("log", "text"))
    added = f", {count(lines, 'line')} added" if lines else ""
    store = summary.store.removeprefix(os.path.join(os.getcwd(), ""))
    yield heading(
        f"Read {count(len(files), 'file')}",
        f" ({states}){added}; the store is {store}.",
    )
    by_run: dict[str, list[FileRead]] = {}
    for file in files:
        for run in file.runs or ("(no run)",):
            by_run.setdefault(run, []).append(file)
    rows = [(run, _held(mine)) for run, mine in by_run.items()]
    yield from table(("run", "holds"), rows[:_MOST_ROWS], indent=2)
    if len(rows) > _MOST_ROWS:
        yield sentence(f"and {count(len(rows) - _MOST_ROWS, 'more run')}")
    yield from _capped("Skipped", [f"{short_path(path)}: {why}" for path, why in summary.skipped])
    yield from _capped("Partly", [f"{short_path(f.path)}: {f.error}" for f in files if f.error])
    plain = [
        short_path(file.path)
        for file in files
        if file.kind == "text" and file.status != "unchanged"
    ]
    if plain:
        yield labelled(
            "Unknown", f"Nothing was recognised in {listing(plain)}; kept as plain text.", 0
        )
    kinds = {kind for file in files for kind in _subjects(file)}
    commands = [command for kind, some in _NEXT.items() if kind in kinds for command in some]
    steps = [f"logscope {command}{store_flag}" for command in (*commands, "dashboard")]
    yield from labelled_rows((("Next", step) for step in steps), 0)


def _subjects(file: FileRead) -> set[str]:
    """The keys of `_NEXT` that apply. A log may also hold results, or be only a client's console."""
    results = {_RESULTS[table] for table in file.tables if table in _RESULTS}
    only_results = results and set(file.tables) <= {"lines", *_RESULTS}
    return results if only_results else {file.kind, *results}


def _held(files: list[FileRead]) -> str:
    kinds = Counter(file.kind for file in files)
    return ", ".join(count(n, *_NOUNS.get(kind, (kind, None))) for kind, n in kinds.items())


def _capped(label: str, texts: list[str]) -> Iterator[Line]:
    yield from labelled_rows(capped(label, texts, _MOST_ROWS), 0)
    if texts[_MOST_ROWS:]:
        yield labelled("", "--format json lists all.", 0)
