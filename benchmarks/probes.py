"""The race analysis and the load driver: python -m benchmarks.probes [--quick]"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import LOGSCOPE, measure, target
from tests.probes.faulty_server import FaultyServer

STREAMS = 256
TOKENS_A_SECOND = 30  # on each stream


def forked(accesses: int) -> Iterator[list[object]]:
    """A model's layers: a fork and a join each, with memory reused."""
    for layer in range(accesses // 8):
        weight, query, score = (1 << 30) + (layer % 64 << 20), 1 << 20, 2 << 20
        yield ["alloc", query, 1]
        yield ["op", 1, 0, [[0, 0, 0, 0, 4096], [0, 0, weight, 0, 1 << 20], [1, 0, query, 0, 4096]]]
        yield from (["record", 1, 1], ["wait", 1, 2])
        yield ["op", 2, 0, [[0, 0, query, 0, 4096], [1, 0, score, 0, 64, [32, 128]]]]
        yield [
            "op",
            1,
            0,
            [[0, 0, 0, 0, 4096], [0, 0, weight, 0, 1 << 20], [1, 0, score, 64, 64, [32, 128]]],
        ]
        yield from (["record", 2, 2], ["wait", 2, 1], ["free", query, 0])


def unjoined(accesses: int) -> Iterator[list[object]]:
    """The worst for memory: two streams that never meet, and no address used twice."""
    for at in range(accesses // 2):
        slot = at * 7919 % accesses * 64
        yield ["op", 1 + at % 2, 0, [[0, 0, 1 << 40, slot, 64], [1, 0, 1 << 41, slot, 64]]]


def columns(accesses: int) -> Iterator[list[object]]:
    """Two streams that never meet fill alternate columns of one tensor."""
    for at in range(accesses):
        yield ["op", 1 + at % 2, 0, [[1, 0, 1 << 40, at * 64, 64, [8, 1 << 26]]]]


def ingest(scratch: Path, entries: Iterator[list[object]], name: str) -> tuple[float, float]:
    head = {"logscope_probe": "races", "version": 1, "subject": name, "started": "2026-01-01"}
    start = [head, ["site", 0, "op", "x.py:1"], ["stream", 1, 0, "a"], ["stream", 2, 0, "b"]]
    path, store = scratch / f"{name}.jsonl", scratch / name
    with path.open("w") as file:
        for part in (start, entries, [["end", "finished", None]]):
            file.writelines(json.dumps(entry) + "\n" for entry in part)
    cost = measure([*LOGSCOPE, "ingest", path, "--store", store])
    measure([*LOGSCOPE, "verify", "no-races", "--store", store], codes=[0])
    path.unlink()
    print(f"{name:<24} {cost.cpu_s:6.2f} s CPU {cost.peak_mib:5.0f} MiB")
    return cost.cpu_s, cost.peak_mib


def main(scratch: Path, accesses: int) -> bool:
    met = []
    idle, _ = ingest(scratch, forked(8), "start-up")
    for shape, size in ((forked, accesses), (unjoined, accesses), (columns, accesses // 10)):
        (small, _), (large, peak) = (
            ingest(scratch, shape(n), f"{shape.__name__}-{n}") for n in (size // 4, size)
        )
        growth = (large - idle) / (small - idle) / 4
        met.append(target(f"{shape.__name__}: time an access, at 4 times the size", growth, 1.4))
        met.append(target(f"{shape.__name__}: peak memory", peak, 500, " MiB"))
    with FaultyServer(token_s=1 / TOKENS_A_SECOND) as server:
        load = "--concurrency", STREAMS, "--minutes", 0.1 if accesses < 10**6 else 0.4
        words = [*LOGSCOPE, "probe", "server", server.url, *load, "-o", scratch / "load"]
        cost = measure(words)
    print(
        f"{server.peak} streams at once, {len(server.requests):,} requests in {cost.wall_s:.0f} s"
    )
    met.append(target("load driver", cost.cpu_s / cost.wall_s, 1, " cores"))
    return all(met) and server.peak >= STREAMS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder), 10**5 if "--quick" in sys.argv else 10**6))
