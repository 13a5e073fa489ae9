"""Each page of the dashboard on 1 GB of logs and on 200 nightly runs, against the samples.

A real server is driven by Chromium. A page's cost is the server's CPU time for the first view of
it after an ingest. Pages are visited in order, so the overview pays for the verdicts that they share.

    python -m benchmarks.dashboard [--quick]
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks import history
from benchmarks.harness import LOGSCOPE, measure, target
from logscope.demo import samples_folder
from logscope.render.blocks import Chart
from logscope.render.charts.style import MOST_POINTS, specification
from logscope.review.contents import PAGES
from logscope.review.focus import Focus, choose
from logscope.runs.catalog import catalog
from logscope.store.snapshot import open_snapshot

RUN, BASELINE = "fleet", "before"
NIGHTLY_RUNS = 200
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def make_store(folder: Path, mb: int) -> Path:
    """A quarter of the logs are the baseline."""
    for run, share, seed in ((RUN, 0.75, 1), (BASELINE, 0.25, 2)):
        logs = folder / run / "logs"
        generator = (sys.executable, "-m", "benchmarks.make_fleet_log", logs)
        measure((*generator, "--mb", mb * share, "--files", 4, "--seed", seed))
        measure((*LOGSCOPE, "ingest", logs, "--run", run, "--store", folder / "store"))
        shutil.rmtree(logs)
    return folder / "store"


def make_samples(folder: Path) -> Path:
    measure((*LOGSCOPE, "ingest", samples_folder(), "--store", folder / "store"))
    return folder / "store"


def make_nights(folder: Path) -> Path:
    return history.make_store(folder / "nights", NIGHTLY_RUNS).rename(folder / "store")


def views(store: Path) -> dict[str, dict[str, object]]:
    """Each page for the run that the dashboard opens on, and three places within its logs."""
    snapshot = open_snapshot(store)
    pair = {"run": RUN, "baseline": BASELINE} if RUN in catalog(snapshot).runs else {}
    run = catalog(snapshot).runs[choose(snapshot, pair.get("run"), None).run]
    [path] = snapshot.column(str, "SELECT arg_max(path, lines) FROM sources")
    [lines] = snapshot.column(int, "SELECT max(lines) FROM sources")
    halfway = run.first_ts + (run.last_ts - run.first_ts) / 2
    pages = {title.lower(): {"page": title.lower()} for title in (*PAGES, "Logs", "SQL", "Runs")}
    found = pages | {
        "logs, halfway": {"page": "logs", "from": halfway.isoformat()},
        "logs, the end": {"page": "logs", "before": "end"},
        "evidence": {"page": "logs", "file": path, "line": lines // 2},
    }
    return {name: {"run": run.run, **pair, **view} for name, view in found.items()}


def visit(page: Page, url: str, server: psutil.Process, store: Path) -> dict[str, float]:
    costs = {}
    for name, view in views(store).items():
        before = sum(server.cpu_times()[:2])
        page.goto(f"{url}/?{urlencode(view)}")
        page.locator("[data-test-script-state=notRunning] .review .answer").first.wait_for()
        costs[name] = sum(server.cpu_times()[:2]) - before
        if page.get_by_text(re.compile("could not make this page|There is no run")).count():
            raise SystemExit(f"{name} failed")
    page.goto("about:blank")
    return costs


def most_points(store: Path) -> int:
    snapshot = open_snapshot(store)
    return max(
        sum(map(len, specification(block.draw, block.rows)["datasets"].values()))
        for page in PAGES.values()
        for block in page(snapshot, Focus(RUN, BASELINE))
        if isinstance(block, Chart)
    )


def serve_in_turn(stores: list[Path], link: Path) -> tuple[list[dict[str, float]], float]:
    """One server visits each store, through a link. Gives the costs, and its peak MiB."""
    words = [*LOGSCOPE, "dashboard", "--store", str(link)]
    process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        url, server = process.stdout.readline().strip(), psutil.Process(process.pid)
        while not server.net_connections():
            time.sleep(0.2)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET
            )
            page = browser.new_page()
            page.set_default_timeout(120_000)
            costs = []
            for store in stores:
                link.unlink(missing_ok=True)
                link.symlink_to(store)
                costs.append(visit(page, url, server, store))
    finally:
        process.kill()
    return costs, os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="100 MB in place of 1 GB")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder in which the stores are kept for reuse")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, link = (args.keep or Path(scratch)).resolve(), Path(scratch, "link")
        mb = 100 if args.quick else 1000
        makers = {
            "samples": make_samples,
            f"{mb} MB": partial(make_store, mb=mb),
            f"{NIGHTLY_RUNS} runs": make_nights,
        }
        stores = [
            store if (store := root / name / "store").exists() else make(store.parent)
            for name, make in makers.items()
        ]
        samples, large, _ = stores
        # The first round only loads the code.
        costs, peak = serve_in_turn([samples, *[*stores[1:], samples] * args.repeats], link)
        *others, peer = (
            {name: statistics.median(c[name] for c in costs[at::3]) for name in costs[0]}
            for at in (1, 2, 3)
        )
        met = [
            target(f"{page} on {size} ({s:.2f} s against {peer[page]:.2f} s)", s / peer[page], 2)
            for size, seconds in zip(list(makers)[1:], others, strict=True)
            for page, s in seconds.items()
        ]
        met.append(target("points in the largest chart", most_points(large), MOST_POINTS, ""))
        met.append(target("the server's peak memory", peak, 600, " MiB"))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
