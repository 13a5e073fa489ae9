"""CPU per byte of wrapped logs against plain ones, and growth on awkward inputs.

python -m benchmarks.wrappers [--quick | --mb N] [--only NAME...]
"""

import argparse
import random
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import LOGSCOPE, Cost, interleaved, measure, target
from benchmarks.make_fleet_log import write_log
from tools.samples.wrapping import WRAPS, timed, wrapped

STACKS = ("kubectl", "cri", "docker", "journald", "compose", "ray", "srun", "ray+cri")
TRACEBACK = (
    "[2026-01-05 10:00:00 TP0] Scheduler hit an exception: Traceback (most recent call last):\n"
    '  File "/srv/scheduler.py", line {0}, in run\n'
    "    step()\n"
    "RuntimeError: request {0} failed\n"
)


def ingest(path: Path) -> Cost:
    store = path.with_name("store")
    cost = measure([*LOGSCOPE, "ingest", path, "--store", store])
    shutil.rmtree(store)
    return cost


def wrapped_logs(folder: Path, megabytes: float, stacks: list[str], repeats: int) -> list[bool]:
    """Start-up is the same for all, and is taken off before the ratio."""
    paths = {name: folder / f"{name}.log" for name in ("tiny", "plain", *stacks)}
    write_log(paths["tiny"], 0, 1000, random.Random(1))
    write_log(paths["plain"], 0, int(megabytes * 1e6), random.Random(1))
    for stack in stacks:
        with paths["plain"].open() as plain, paths[stack].open("w") as out:
            lines = timed(line[:-1] for line in plain)
            wraps = [WRAPS[name] for name in stack.split("+")]
            out.writelines(f"{text}\n" for _, text in wrapped(lines, *wraps))
    costs = interleaved({name: partial(ingest, path) for name, path in paths.items()}, repeats)
    per_byte = {
        name: (costs[name].cpu_s - costs["tiny"].cpu_s) / path.stat().st_size
        for name, path in paths.items()
    }
    for path in paths.values():
        path.unlink()
    return [target(f"{s}, CPU per byte", per_byte[s] / per_byte["plain"], 1.5) for s in stacks]


def huge_line(path: Path, scale: float) -> None:
    words = "token_ids=[1, 2], prompt='a (b' " * int(scale * 950_000)
    path.write_text(f"[2026-01-05 10:00:00 TP0] Receive: obj=Request({words})\n")


def tracebacks(path: Path, scale: float) -> None:
    with path.open("w") as out:
        out.writelines(TRACEBACK.format(n) for n in range(int(scale * 1_000_000)))


def archive(path: Path, scale: float) -> None:
    log = path.with_name("member.log")
    with tarfile.open(path, "w:gz", compresslevel=1) as bundle:
        for node in range(max(1, int(scale * 200))):
            write_log(log, node, 100_000, random.Random(node))
            bundle.add(log, f"node{node}/server.log")


GROWTH = {"huge-line": huge_line, "tracebacks": tracebacks, "archive": archive}


def growth(
    folder: Path, name: str, write: Callable[[Path, float], None], scale: float
) -> list[bool]:
    small, large = folder / "small.log", folder / "large.log"
    write(small, scale / 10)
    write(large, scale)
    jobs = {f"{name}, a tenth": partial(ingest, small), name: partial(ingest, large)}
    tenth, whole = interleaved(jobs, 1).values()
    return [
        target(f"{name}, CPU at ten times the size", whole.cpu_s / tenth.cpu_s, 10),
        target(f"{name}, memory at ten times the size", whole.peak_mib / tenth.peak_mib, 10),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the size")
    parser.add_argument("--mb", type=float, default=60, help="size of the plain log")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", nargs="+", default=[*STACKS, *GROWTH], metavar="NAME")
    args = parser.parse_args()
    scale = 0.1 if args.quick else 1
    met = []
    with tempfile.TemporaryDirectory(prefix="logscope-bench-") as scratch:
        if stacks := [name for name in args.only if name not in GROWTH]:
            met += wrapped_logs(Path(scratch), args.mb * scale, stacks, args.repeats)
        for name in (name for name in args.only if name in GROWTH):
            met += growth(Path(scratch), name, GROWTH[name], scale)
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
