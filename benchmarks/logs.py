"""Ingest and verdicts on text logs, against grep and mawk answering the same question.

python -m benchmarks.logs                 1 GB, 100 MB and 1,000 small files
python -m benchmarks.logs --large 10000   also memory and query times at 10 GB
python -m benchmarks.logs --peers         also lnav, and one Dask worker against two
python -m benchmarks.logs --real LOG...   only these logs, each repeated to 300 MB
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import logscope
from benchmarks.harness import LOGSCOPE, Cost, interleaved, measure, target
from benchmarks.repeat_log import repeat

REAL_MB = 300
GREP = (
    "LC_ALL=C grep -hF 'Decode batch' {}/* | "
    "mawk -F, '{{split($2, a, \": \"); n[a[2] $5]++}} END {{for (k in n) print k, n[k]}}'"
)
LNAV_FORMAT = {
    "$schema": "https://lnav.org/schemas/format-v1.schema.json",
    "sglang_log": {
        "regex": {
            "line": {
                "pattern": r"^\[(?<timestamp>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)(?: TP\d+)?\] "
                r"(?<body>(?:Decode batch, "
                r"#running-req: (?<size>\d+),.*?cuda graph: (?<graph>\w+))?.*)$"
            }
        },
        "value": {"size": {"kind": "integer"}, "graph": {"kind": "string"}},
        "sample": [
            {"line": "[2026-01-01 00:00:00 TP0] Decode batch, #running-req: 1, cuda graph: True"}
        ],
    },
}


class Fleet:
    """Generated logs, their exact counts, and their store."""

    def __init__(self, work: Path, mb: int, files: int) -> None:
        self.folder = work / f"{mb}-{files}"
        self.logs, self.store = self.folder / "logs", self.folder / "store"
        if not (self.folder / "truth.json").exists():
            script = Path(__file__).with_name("make_fleet_log.py")
            subprocess.run(
                [sys.executable, script, self.logs, f"--mb={mb}", f"--files={files}"], check=True
            )
        self.truth = json.loads((self.folder / "truth.json").read_text())

    def grep(self) -> Cost:
        return measure(GREP.format(self.logs))

    def ingest(self, *flags: str) -> Cost:
        shutil.rmtree(self.store, ignore_errors=True)
        return measure([*LOGSCOPE, "ingest", self.logs, "--store", self.store, *flags], codes=[0])

    def ask(self, *words: str) -> Callable[[], Cost]:
        return lambda: measure([*LOGSCOPE, *words, "--store", self.store])

    def assert_exact(self) -> None:
        store = logscope.open(self.store)
        sums = (
            store.capture()
            .drop("run")
            .group_by("batch_size")
            .sum()
            .select("batch_size", "captured", "eager")
        )
        found = {
            str(size): {"true": captured, "false": eager} for size, captured, eager in sums.rows()
        }
        assert found == self.truth["decode_by_batch_size"]
        assert store.sql("SELECT count(*) FROM lines").item() == self.truth["lines"]

    def stored_share(self) -> float:
        return (
            sum(file.stat().st_size for file in self.store.rglob("*.parquet")) / self.truth["bytes"]
        )


def main_job(fleet: Fleet, small: Fleet, repeats: int) -> None:
    verify = ("verify", "capture-preserved")
    cost = interleaved(
        {"grep | mawk": fleet.grep, "ingest": fleet.ingest, "ingest 100 MB": small.ingest}, repeats
    )
    quick = interleaved(
        {
            "grep | mawk": fleet.grep,
            "verify": fleet.ask(*verify),
            "verify 100 MB": small.ask(*verify),
        },
        3 * repeats,
    )
    target("ingest CPU, against grep", cost["ingest"].cpu_s / cost["grep | mawk"].cpu_s, 8)
    target("cores left idle, of two", 2 - cost["ingest"].cpu_s / cost["ingest"].wall_s, 0.2, "")
    target("verify CPU, against grep", quick["verify"].cpu_s / quick["grep | mawk"].cpu_s, 0.35)
    target(
        "verify CPU, against a tenth of the data",
        quick["verify"].cpu_s / quick["verify 100 MB"].cpu_s,
        1.25,
    )
    target("peak memory", cost["ingest"].peak_mib, 400, " MiB")
    target("peak memory at 100 MB", cost["ingest 100 MB"].peak_mib, 400, " MiB")
    target("store size", fleet.stored_share() * 100, 15, "%")


def small_files(many: Fleet, one: Fleet, repeats: int) -> None:
    cost = interleaved({"1,000 files": many.ingest, "one file": one.ingest}, repeats)
    target("1,000 small files, against one", cost["1,000 files"].cpu_s / cost["one file"].cpu_s, 2)


def real_logs(logs: list[Path], generated: Fleet, repeats: int) -> None:
    """Each log is repeated whole, so start-ups and errors come at the rates that it has."""
    log_copy, store = generated.folder / "real.log", generated.folder / "real-store"

    def ingest() -> Cost:
        shutil.rmtree(store, ignore_errors=True)
        return measure([*LOGSCOPE, "ingest", log_copy, "--store", store], codes=[0])

    for log in logs:
        repeat(log, log_copy, generated.truth["bytes"])
        plain, real = interleaved(
            {"generated": generated.ingest, log.name: ingest}, repeats
        ).values()
        sizes = log_copy.stat().st_size / generated.truth["bytes"]
        target("CPU per byte, against generated logs", real.cpu_s / plain.cpu_s / sizes, 1.5)
        target("peak memory", real.peak_mib, 400, " MiB")


def large_store(large: Fleet, small: Fleet, repeats: int) -> None:
    target(
        "peak memory, large",
        interleaved({"ingest large": large.ingest}, 1)["ingest large"].peak_mib,
        400,
        " MiB",
    )
    for words, most in ((("verify",), 1.25), (("diagnose",), 2)):
        cost = interleaved(
            {f"{words[0]} large": large.ask(*words), f"{words[0]} 100 MB": small.ask(*words)},
            2 * repeats,
        )
        big, little = cost.values()
        target(f"{words[0]} CPU, large against 100 MB", big.cpu_s / little.cpu_s, most)


def against_lnav(fleet: Fleet, repeats: int) -> None:
    formats = fleet.folder / "lnav" / "formats" / "installed"
    formats.mkdir(parents=True, exist_ok=True)
    (formats / "sglang.json").write_text(json.dumps(LNAV_FORMAT))
    query = ";SELECT size, graph, count(*) FROM sglang_log WHERE size IS NOT NULL GROUP BY 1, 2"
    lnav = [
        "env",
        f"HOME={fleet.folder}",
        "lnav",
        "-I",
        formats.parents[1],
        "-n",
        "-c",
        query,
        *sorted(fleet.logs.iterdir()),
    ]
    subprocess.run(["lnav", "-V"], check=True)
    cost = interleaved(
        {
            "lnav": lambda: measure(lnav, [0]),
            "ingest": fleet.ingest,
            "capture": fleet.ask("capture"),
        },
        repeats,
    )
    target(
        "ingest and answer, wall, against lnav",
        (cost["ingest"].wall_s + cost["capture"].wall_s) / cost["lnav"].wall_s,
        0.8,
    )


def dask_workers(fleet: Fleet, repeats: int) -> None:
    from distributed import LocalCluster

    def cluster(workers: int) -> LocalCluster:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env={"POLARS_MAX_THREADS": "1"},
        )

    def on(workers: int) -> Cost:
        with cluster(workers) as running:
            return fleet.ingest("--cluster", running.scheduler_address)

    cost = interleaved({"one worker": lambda: on(1), "two workers": lambda: on(2)}, repeats)
    target(
        "two workers' wall time, against one's",
        cost["two workers"].wall_s / cost["one worker"].wall_s,
        1 / 1.6,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--large", type=int, metavar="MB")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--real", type=Path, nargs="+", metavar="LOG")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the generated logs here, and reuse them"
    )
    args = parser.parse_args()
    os.environ.pop("LOGSCOPE_DEBUG", None)
    with tempfile.TemporaryDirectory() as scratch:
        work = args.keep or Path(scratch)
        if args.real:
            return real_logs(args.real, Fleet(work, REAL_MB, 1), args.repeats)
        used = [Fleet(work, *size) for size in ((args.mb, 8), (100, 8), (300, 1000), (300, 1))]
        fleet, small, many, one = used
        main_job(fleet, small, args.repeats)
        small_files(many, one, args.repeats)
        if args.large:
            used.append(Fleet(work, args.large, 8))
            large_store(used[-1], small, args.repeats)
        if args.peers:
            against_lnav(fleet, args.repeats)
            dask_workers(fleet, 1)
        # Last, since a child's peak memory starts from this process's.
        for checked in used:
            checked.assert_exact()
        print("All counts are exact.")


if __name__ == "__main__":
    main()
