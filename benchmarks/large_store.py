"""Adding one small log to a store of 4,000 sources, against adding it to an empty store; and
`verify` and `diagnose` of that run, against the same in a store of 40.

python -m benchmarks.large_store [--sources N] [--layout NAME] [--repeats N]
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmarks.harness import LOGSCOPE, Cost, interleaved, measure, target
from tools.samples.incident_e import FIRST_NIGHT, MODEL, Night, write_night
from tools.samples.sglang import ServerLog

# A real server logs some hundreds of arguments, and they are most of what a commit handles.
ARGUMENTS = {f"option_{n}": (None, False, True, "auto", n)[n % 5] for n in range(300)}
FEW_SOURCES = 40
DEPLOYMENTS, JOBS = 25, ("chat", "tools", "batch", "search")


def server(hours: float, seed: object, **arguments: object) -> ServerLog:
    start = FIRST_NIGHT + timedelta(hours=hours)
    log = ServerLog(start, seed, model_path=MODEL, **ARGUMENTS, **arguments).boot()
    return log.prefill() if arguments.get("disaggregation_mode") == "prefill" else log


def nightly(root: Path, sources: int) -> Path:
    """A folder for each job and night, with the logs of a server and its clients."""
    for at in range(sources // 3 + 1):
        day, job = divmod(at, len(JOBS))
        folder = root / f"{JOBS[job]}-{FIRST_NIGHT + timedelta(days=day):%Y%m%d}"
        write_night(folder, FIRST_NIGHT + timedelta(days=day, hours=job), Night())
        server(24 * day + job, at).decode([8, 32] * 5).write(folder / "server.log")
    return root / "canary"


def fleet(root: Path, sources: int) -> Path:
    """A folder for each day and deployment, with two prefill and two decode servers."""
    for at in range(sources // 4):
        day, deployment = divmod(at, DEPLOYMENTS)
        for name in ("prefill-0", "prefill-1", "decode-0", "decode-1"):
            log = server(24 * day, (at, name), disaggregation_mode=name[:-2])
            log.decode([8, 32] * 5 * name.startswith("decode"))
            log.write(root / f"day-{day}" / f"deployment-{deployment}" / f"{name}.log")
    return root / "day-0" / "deployment-0"


def flat(root: Path, sources: int) -> Path:
    """One folder, with a log for each job."""
    for at in range(sources):
        server(at, at).decode([8, 32] * 5).write(root / f"slurm-{1000 + at}.out")
    return root


# Each writes the files of a store, and returns the folder to add a log to.
LAYOUTS: dict[str, Callable[[Path, int], Path]] = {f.__name__: f for f in (nightly, fleet, flat)}


def make_store(layout: str, sources: int, logs: Path) -> tuple[Path, Path, Path]:
    """A store, a log that is newer than all in it, and one that is older."""
    folder, store = LAYOUTS[layout](logs, sources), logs.with_suffix(".store")
    measure([*LOGSCOPE, "ingest", logs, "--store", store])
    newest = server(24 * sources, "new").decode([8, 32] * 20).write(folder / "canary.log")
    return store, newest, server(-24, "old").decode([8, 32] * 20).write(folder / "late-upload.log")


def add(log: Path, store: Path | None, copy: Path) -> Cost:
    shutil.rmtree(copy, ignore_errors=True)
    if store:
        shutil.copytree(store, copy)
    return measure([*LOGSCOPE, "ingest", log, "--store", copy])


def compare(layout: str, sources: int, repeats: int, scratch: Path) -> list[bool]:
    large, newest, oldest = make_store(layout, sources, scratch / "large")
    print(f"{layout}, {sources:,} sources")
    adding = {
        "add to an empty store": partial(add, newest, None, scratch / "copy"),
        "add the newest run": partial(add, newest, large, scratch / "copy"),
        "add the oldest run": partial(add, oldest, large, scratch / "copy"),  # it renumbers boots
    }
    empty, new, old = interleaved(adding, repeats).values()
    small, *logs = make_store(layout, FEW_SOURCES, scratch / "small")
    measure([*LOGSCOPE, "ingest", *logs, "--store", small])
    measure([*LOGSCOPE, "ingest", newest, oldest, "--store", large])

    def against_small(*words: str) -> float:
        command = [*LOGSCOPE, *words, "--run", newest.stem, "--store"]
        jobs = {
            f"{' '.join(words)}, {size:,} sources": partial(measure, [*command, store])
            for size, store in ((sources, large), (FEW_SOURCES, small))
        }
        many, few = interleaved(jobs, repeats).values()
        return many.cpu_s / few.cpu_s

    diagnose, verify = against_small("diagnose"), against_small("verify", "--baseline", oldest.stem)
    print(f"      verify, which weighs every earlier run: {against_small('verify'):.3g}x")
    return [
        target("adding the newest run, against an empty store", new.cpu_s / empty.cpu_s, 2),
        target("adding the oldest run, against an empty store", old.cpu_s / empty.cpu_s, 2),
        target("peak memory of adding", max(old.peak_mib, new.peak_mib), 400, " MiB"),
        target("diagnose, against a small store", diagnose, 1.5),
        target("verify with a baseline, against a small store", verify, 1.5),
    ]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=4000, help="of the large store")
    parser.add_argument("--layout", choices=LAYOUTS, help="this layout only")
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args()
    met = []
    for layout in [asked.layout] if asked.layout else LAYOUTS:
        with tempfile.TemporaryDirectory(prefix="logscope-") as scratch:
            met += compare(layout, asked.sources, asked.repeats, Path(scratch))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
