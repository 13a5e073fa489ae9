"""Trace ingest against json.load and sqlite3, and each trace check against the ingest.

python -m benchmarks.traces [--quick | --long | --large]

The inputs repeat the sample recordings of incident C, with shifted times and correlation ids.
"""

import argparse
import gzip
import re
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.harness import LOGSCOPE, Cost, interleaved, measure, target
from logscope.demo import samples_folder

_SAMPLES = samples_folder() / "incident-c"
_PERIOD_US = 100_000  # longer than a recording
_IDS = 10_000  # more than a recording's correlation ids
_TABLES = [
    "NVTX_EVENTS",
    *(f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("RUNTIME", "KERNEL", "MEMCPY", "SYNCHRONIZATION")),
]
_JSON_LOAD = "import json, sys; json.load(open(sys.argv[1], 'rb'))"
_FETCH = f"""
import sqlite3, sys
for table in {_TABLES}:
    rows = sqlite3.connect(sys.argv[1]).execute("SELECT * FROM " + table)
    while rows.fetchmany(20000): pass
"""
_CHECKS = ("no-new-syncs", "streams-ordered", "replay-serial")


def write_kineto(path: Path, run: str, size: int) -> None:
    text = gzip.decompress((_SAMPLES / run / "kineto-sync.pt.trace.json.gz").read_bytes()).decode()
    start, end = text.index("[", text.index('"traceEvents"')) + 1, text.rindex("]")
    parts = re.split(r'("ts": |"correlation": )(\d+)', text[start:end].rstrip())
    steps = [_PERIOD_US if key == '"ts": ' else _IDS for key in parts[1::3]]
    firsts = list(map(int, parts[2::3]))
    with path.open("w") as file:
        file.write(text[:start])
        for copy in range(max(1, round(size / len(text)))):
            parts[2::3] = [str(n + copy * step) for n, step in zip(firsts, steps, strict=True)]
            file.write("," * bool(copy) + "".join(parts))
        file.write(text[end:])


def write_nsight(path: Path, run: str, rows: int) -> None:
    path.write_bytes(gzip.decompress((_SAMPLES / run / "nsys-node.sqlite.gz").read_bytes()))
    shifts = {"start": _PERIOD_US * 1000, "end": _PERIOD_US * 1000, "correlationId": _IDS}
    with closing(sqlite3.connect(path)) as export, export:
        held = sum(export.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in _TABLES)
        for table in _TABLES:
            names = [row[1] for row in export.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(f'"{n}" + k * {shifts[n]}' if n in shifts else n for n in names)
            export.execute(f"CREATE TEMP TABLE first AS SELECT * FROM {table}")
            export.execute(
                f"""WITH RECURSIVE copies(k) AS (
                        SELECT 1 UNION ALL SELECT k + 1 FROM copies WHERE k + 1 < {rows // held}
                    ) INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN first"""
            )
            export.execute("DROP TABLE first")


def _ingest(path: Path, store: Path) -> Cost:
    shutil.rmtree(store, ignore_errors=True)
    return measure([*LOGSCOPE, "ingest", path, "--run", "now", "--store", store], codes=[0])


def _compare(
    folder: Path, write: Callable[[Path, str, int], None], size: int, peer: str, most: float
) -> bool:
    name = write.__name__.removeprefix("write_")
    now, before, store = folder / name, folder / "before", folder / "store"
    write(now, "c-device-sync", size)
    write(before, "c-cross-stream", size)
    jobs = {
        f"{name}: peer": lambda: measure([sys.executable, "-c", peer, now]),
        f"{name}: ingest": lambda: _ingest(now, store),
    }
    theirs, ours = interleaved(jobs).values()
    measure([*LOGSCOPE, "ingest", before, "--run", "before", "--store", store], codes=[0])
    arms = {check: ["--run", "now", "--baseline", "before"] for check in _CHECKS}
    arms["streams-ordered"] = ["--run", "before"]  # the one with two streams
    checks = interleaved(
        {
            check: lambda check=check: measure(
                [*LOGSCOPE, "verify", check, *arms[check], "--store", store]
            )
            for check in _CHECKS
        },
        repeats=3,
    )
    now.unlink(), before.unlink()
    peak = max(cost.peak_mib for cost in (ours, *checks.values()))
    return all(
        [
            target(f"{name} ingest, of the peer's CPU", ours.cpu_s / theirs.cpu_s, most),
            target(f"{name} peak memory", peak, 500, " MiB"),
            *(target(f"{c}, of the ingest's CPU", checks[c].cpu_s / ours.cpu_s, 1) for c in checks),
        ]
    )


def _large(folder: Path) -> bool:
    met = []
    for write, size in ((write_kineto, 2 * 10**9), (write_nsight, 34 * 10**6)):
        write(path := folder / "large", "c-device-sync", size)
        name = f"{write.__name__.removeprefix('write_')}, {path.stat().st_size / 1e9:.1f} GB"
        [cost] = interleaved({name: lambda p=path: _ingest(p, folder / "store")}, 1).values()
        met.append(target(f"{name}: peak memory", cost.peak_mib, 500, " MiB"))
        path.unlink()
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the size")
    parser.add_argument("--long", action="store_true", help="only Nsight, at four times the size")
    parser.add_argument("--large", action="store_true", help="only memory, at 2 GB")
    options = parser.parse_args()
    scale = 10 if options.quick else 1
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.large:
            return not _large(folder)
        if options.long:
            return not _compare(folder, write_nsight, 8 * 10**6, _FETCH, 1.5)
        kineto = _compare(folder, write_kineto, 200 * 10**6 // scale, _JSON_LOAD, 0.6)
        return not (_compare(folder, write_nsight, 2 * 10**6 // scale, _FETCH, 1.5) and kineto)


if __name__ == "__main__":
    sys.exit(main())
