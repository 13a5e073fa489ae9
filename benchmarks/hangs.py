"""Flight Recorder dumps, ingested and analysed, against merely unpickling them.

python -m benchmarks.hangs [--quick]
"""

import argparse
import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import LOGSCOPE, Cost, interleaved, measure, target
from tools.samples.hanging import dump, entry, write_dump

ENTRIES, CULPRIT, GROUP_SIZE, DEPTH = 2000, 5, 8, 10
UNPICKLE = (
    "import pathlib, pickle, sys\n"
    "for p in pathlib.Path(sys.argv[1]).iterdir(): pickle.loads(p.read_bytes())"
)


def write_job(folder: Path, ranks: int) -> Path:
    """Ranks alternate between their own group and the world. One never enters its last call."""
    frames = [{"name": f"layer{n}", "filename": "/srv/model.py", "line": n} for n in range(DEPTH)]
    for rank in range(ranks):
        first = rank - rank % GROUP_SIZE
        own = str(1 + rank // GROUP_SIZE)
        groups = {"0": range(ranks), own: range(first, min(ranks, first + GROUP_SIZE))}
        calls = [(("0", own)[at % 2], 1 + at // 2) for at in range(1, ENTRIES + 1)]
        # As in a real dump, frames are shared and each entry has a list of its own.
        entries = [entry(*call, call != calls[-1], frames=list(frames)) for call in calls]
        held = entries[:-1] if rank == CULPRIT else entries
        write_dump(folder / f"trace_rank_{rank}", dump(held, groups))
    assert len(pickle.loads((folder / "trace_rank_0").read_bytes())["entries"]) == ENTRIES
    return folder


def analyse(folder: Path) -> Cost:
    store = folder.with_suffix(".store")
    shutil.rmtree(store, ignore_errors=True)
    costs = [
        measure([*LOGSCOPE, *words, "--store", store]) for words in (["ingest", folder], ["hangs"])
    ]
    cpu, wall, peak = zip(*costs, strict=True)
    return Cost(sum(cpu), sum(wall), max(peak))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="52 ranks, once")
    quick = parser.parse_args().quick
    many, few = (52 if quick else 256), 26
    with tempfile.TemporaryDirectory(prefix="logscope-") as scratch:
        large, small = (write_job(Path(scratch, f"job{n}"), n) for n in (many, few))
        jobs = {
            f"unpickle {many} dumps, one at a time": lambda: measure(
                [sys.executable, "-c", UNPICKLE, large]
            ),
            f"ingest and hangs, {many} ranks": lambda: analyse(large),
            f"ingest and hangs, {few} ranks": lambda: analyse(small),
        }
        each, ours, fewer = interleaved(jobs, 1 if quick else 3).values()
        asked = [*LOGSCOPE, "hangs", "--format", "json", "--store", large.with_suffix(".store")]
        [cluster] = json.loads(subprocess.check_output(asked))
    assert cluster["suspects"] == [CULPRIT], cluster
    return all(
        [
            target("CPU against unpickling one at a time", ours.cpu_s / each.cpu_s, 3),
            target("peak memory", ours.peak_mib, 1024, " MiB"),
            target(
                f"CPU per rank against {few} ranks", ours.cpu_s / many / (fewer.cpu_s / few), 1.2
            ),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
