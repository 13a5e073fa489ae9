"""Tells which server each scrape is of, and puts a server's scrapes in order."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from statistics import median
from typing import NamedTuple

from logscope.analyses.metrics.intervals import has_restarted
from logscope.analyses.metrics.meanings import GAUGES, Gauge
from logscope.analyses.metrics.scrapes import Row, Scrape, read
from logscope.runs.catalog import Arm
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.deferred import re_compile
from logscope_parsers.schemas.metrics import FROM_FILE_DATE, FROM_SAMPLE, TIME_IN_NAME

_LEAST_GAP_S = 1  # files whose dates are closer were copied together
_SUFFIXES = re_compile(r"(?:\.(?:prom|txt|log|out|json|metrics|gz|zst|xz|bz2))+$")
_STAGE = re_compile(r"(?<![a-z])(?:before|after|pre|post|start|end|initial|final)(?![a-z])")
# A number counts a server's scrapes, unless it is a port, ends an address or follows such a word.
_SERVER_NUMBER = re_compile(
    r"(?:pod|worker|node|replica|server|instance|engine|host|rank|gpu|dp|prefill|decode|vllm|sglang)"
    r"[-_]?\d+$|(?<!\d)[1-9]\d{3,4}$|\d[._-]\d+$"
)
_SEQUENCE_NUMBER = re_compile(r"^\d+(?=[-_][a-z])|\d+$")
_ROLE = re_compile(r"(?<![a-z])(prefill|decode)(?![a-z])")


class Server(NamedTuple):
    name: str
    engine: str | None
    role: str | None
    scrapes: list[Scrape]  # oldest first
    is_timed: bool  # the times of its scrapes tell how far apart they are


def servers(store: Snapshot, arm: Arm, meanings: Sequence[str]) -> list[Server]:
    """The inference servers whose scrapes hold any of `meanings`."""
    rows = read(store, arm, [*meanings, Gauge.PROCESS_START])
    names = _names({row.path for row in rows if row.engine and not row.tag})

    def name(row: Row) -> str:
        # A query's answer holds one metric, and its file is named for that.
        return row.tag or (row.run if row.path.endswith(".json") else names.get(row.path, ""))

    found: list[Server] = []
    for own_name, own in grouped(rows, name).items():
        roles = {row.role for row in own} - {None}
        if len(roles) > 1:  # a prefill and a decode server, scraped into one file
            for role in sorted(filter(None, roles)):
                found += _in_order(f"{own_name} {role}", [row for row in own if row.role == role])
        elif any(row.engine for row in own):
            found += _in_order(own_name, own)
    return found


def _names(paths: set[str]) -> dict[str, str]:
    """A server's name is what its files' paths share once times and sequence numbers are gone."""
    parts = {}
    for path in map(PurePosixPath, paths):
        stem = _SUFFIXES.sub("", path.name)
        kept = _STAGE.sub("", TIME_IN_NAME.sub("", stem))
        if not (TIME_IN_NAME.search(stem) or _SERVER_NUMBER.search(stem.lower())):
            kept = _SEQUENCE_NUMBER.sub("", kept)
        folder = path.parent.parent if TIME_IN_NAME.fullmatch(path.parent.name) else path.parent
        parts[str(path)] = folder, kept.strip("-_. ")
    folders = {folder for folder, _ in parts.values()}
    depth = 1 if len({folder.name for folder in folders}) == len(folders) else 2
    return {
        path: stem
        if stem and len(folders) == 1
        else "/".join(filter(None, (*folder.parts[-depth:], stem)))
        for path, (folder, stem) in parts.items()
    }


def _in_order(name: str, rows: list[Row]) -> Iterator[Server]:
    engine = next((row.engine for row in rows if row.engine), None)
    named = set(_ROLE.findall(name.lower()))
    role = next((row.role for row in rows if row.role), named.pop() if len(named) == 1 else None)
    scrapes = list(_gathered(rows))
    files = grouped(scrapes, lambda scrape: scrape.first.path)
    if _are_timed(scrapes):
        yield Server(name, engine, role, list({one.ts: one for one in scrapes}.values()), True)
        return
    by_counters = sorted(files.values(), key=lambda own: _total(own[0]))
    if any(has_restarted(earlier[-1], later[0]) for earlier, later in pairwise(by_counters)):
        # No order makes every counter rise, so the files are of different servers.
        for path, own in files.items():
            yield Server(_SUFFIXES.sub("", PurePosixPath(path).name), engine, role, own, False)
    else:
        yield Server(name, engine, role, [one for own in by_counters for one in own], False)


def _gathered(rows: list[Row]) -> Iterator[Scrape]:
    """Samples with times of their own may come from several queries, each on its own grid of times.
    They make one scrape until a value comes again."""
    scrape: Scrape | None = None
    for row in rows:
        if scrape and row.time_from == FROM_SAMPLE:
            is_new = row.ts != scrape.ts and any(
                (row.rank, m) in scrape.values for m in row.meanings
            )
        else:
            is_new = not scrape or _scrape_id(row) != _scrape_id(scrape.first)
        if scrape and is_new:
            yield scrape
        if is_new or not scrape:
            scrape = Scrape(row)
        scrape.add(row)
    if scrape:
        yield scrape


def _scrape_id(row: Row) -> tuple[int, int]:
    return row.source_id, row.scrape


def _are_timed(scrapes: list[Scrape]) -> bool:
    """Copies of a file share a stated time. Scrapes in one file with a single time are untimed."""
    if len({(one.first.source_id, one.ts) for one in scrapes}) < len(scrapes) / 2 + 0.5:
        return False
    if all(one.first.time_from != FROM_FILE_DATE for one in scrapes):
        return True
    gaps = [(later.ts - earlier.ts).total_seconds() for earlier, later in pairwise(scrapes)]
    return bool(gaps) and median(gaps) >= _LEAST_GAP_S


def _total(scrape: Scrape) -> float:
    return sum(value for (_, meaning), value in scrape.values.items() if meaning not in GAUGES)
