"""Responses: the detectors' accuracy, the cost of ingest, and the cost of the config analysis.

Accuracy is measured on the reference files in ../shared, if they are there.
"""

import argparse
import gzip
import json
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.harness import LOGSCOPE, Cost, interleaved, measure, target
from tools.samples.responses import TOOLS, completion, write_lines

SHARED = Path(__file__).parents[2] / "shared"
JSON_LOADS = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"
IMPORTS = (sys.executable, "-c", "import polars, duckdb")


def read_lines(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def flagged(records: list[dict]) -> list[bool]:
    from logscope_parsers.responses.records import read
    from logscope_parsers.responses.storing import judged

    responses = [read(record, at)[0] for at, record in enumerate(records, 1)]
    return judged(responses)["detector"].is_not_null().to_list()


def false_alarms(shared: Path) -> dict[str, list[bool]]:
    """For each public file, which of its responses are flagged."""
    files = sorted(shared.glob("corpus/responses/*.jsonl.gz"))
    return {file.name: flagged(read_lines(file)) for file in files}


def recall(shared: Path) -> dict[str, tuple[int, int]]:
    """For each genre, the damaged responses that are found, and their number."""
    folder = shared / "recordings/responses/kv_faults"
    asked, got = (
        read_lines(folder / "requests.jsonl"),
        read_lines(folder / "faulty/responses.jsonl"),
    )
    records = [
        response | {key: request[key] for key in ("tools", "expected") if key in request}
        for request, response in zip(asked, got, strict=True)
    ]
    truths = json.loads((folder / "truth.json").read_text())["faulty"]
    names = {"tool": "tool calls", "id": "known answers"}
    tally = Counter(
        (names.get(truth["genre"], "prose and code"), found)
        for truth, found in zip(truths, flagged(records), strict=True)
        if truth["differs"]
    )
    return {g: (tally[g, True], tally[g, True] + tally[g, False]) for g, _ in sorted(tally)}


def accuracy() -> list[bool]:
    if not SHARED.is_dir():
        print(f"Accuracy is not measured: there is no {SHARED}.")
        return []
    files = false_alarms(SHARED)
    flags = [flag for found in files.values() for flag in found]
    worst = max(100 * sum(found) / len(found) for found in files.values())
    met = [
        target(
            f"public flagged, {sum(flags)} of {len(flags)}", 100 * sum(flags) / len(flags), 0.3, "%"
        ),
        target("public flagged, worst file", worst, 1, "%"),
    ]
    most_missed = {"tool calls": 10, "known answers": 5, "prose and code": 60}
    for genre, (found, damaged) in recall(SHARED).items():
        name = f"damaged {genre} missed, {damaged - found} of {damaged}"
        met.append(target(name, 100 * (1 - found / damaged), most_missed[genre], "%"))
    return met


def synthetic(words: int, records: int) -> list[dict]:
    """Answers of about that many words, and a tool call for every five."""
    chance = random.Random(words)
    letters = "eeettaaooiinnsshrrdlcumwfgypbvk"
    lexicon = ["".join(chance.choices(letters, k=chance.randint(1, 9))) for _ in range(5000)]
    lexicon += ["the", "of,", "and.\n", "naïve", "東京", "`x[i]`", "\n    return"] * 100
    usage = {"id": "chatcmpl-0123456789abcdef", "created": 1780000000, "model": "synthetic-7b"}
    return [
        completion(" ".join(chance.choices(lexicon, k=words)), tokens=words, **usage)
        if at % 6 != 5
        else completion(None, '{"city": "Graz", "days": 3}', tokens=30, tools=TOOLS, **usage)
        for at in range(records)
    ]


def ingest_cost(
    name: str, records: list[dict], megabytes: int, folder: Path
) -> tuple[Cost, list[bool]]:
    block = write_lines(folder / "block", records).read_bytes()
    with (path := folder / "responses.jsonl").open("wb") as file:
        for _ in range(max(1, round(megabytes * 1e6 / len(block)))):
            file.write(block)

    def ingest() -> Cost:
        shutil.rmtree(folder / "store", ignore_errors=True)
        return measure([*LOGSCOPE, "ingest", path, "--store", folder / "store"], [0])

    jobs = {"json.loads": lambda: measure([sys.executable, "-c", JSON_LOADS, path]), name: ingest}
    peer, mine = interleaved(jobs, repeats=1).values()
    return mine, [
        target(f"{name}: CPU against json.loads", mine.cpu_s / peer.cpu_s, 10),
        target(f"{name}: memory", mine.peak_mib, 500, " MiB"),
    ]


def speed(megabytes: int, folder: Path) -> list[bool]:
    mixes = {
        "short responses": synthetic(40, 3000),
        "responses of 4 KB": synthetic(700, 600),
        "responses of 1 MB": synthetic(170_000, 2),
    }
    if SHARED.is_dir():
        files = sorted(SHARED.glob("corpus/responses/*.jsonl.gz"))
        mixes["public responses"] = [record for file in files for record in read_lines(file)]
    costs = {name: ingest_cost(name, mix, megabytes, folder) for name, mix in mixes.items()}
    growth = costs["responses of 1 MB"][0].cpu_s / costs["responses of 4 KB"][0].cpu_s
    met = [one for _, found in costs.values() for one in found]
    return [*met, target("CPU a byte, responses of 1 MB against 4 KB", growth, 1.5)]


def config_analysis(folder: Path) -> list[bool]:
    """200 runs and 400 settings that all vary, of which the failure needs three."""
    chance = random.Random(0)
    rows = [["run", "trials", "corrupt", *(f"setting_{key}" for key in range(400))]]
    for run in range(200):
        values = chance.choices("01", k=400)
        corrupt = chance.randint(8, 16) if values[:3] == ["1"] * 3 else 0
        rows.append([f"run-{run}", "80", str(corrupt), *values])
    (folder / "counts.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    store = ("--store", folder / "counts")
    measure([*LOGSCOPE, "ingest", folder / "counts.csv", *store])
    jobs = {
        "import polars, duckdb": lambda: measure(IMPORTS),
        "corruption, 200 runs of 400 settings": lambda: measure(
            [*LOGSCOPE, "corruption", *store], [0]
        ),
    }
    peer, mine = interleaved(jobs).values()
    return [target("config analysis against the imports", mine.cpu_s / peer.cpu_s, 5)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 MB, where start-up weighs more")
    megabytes = 20 if parser.parse_args().quick else 200
    with tempfile.TemporaryDirectory(prefix="logscope-") as name:
        met = [*speed(megabytes, Path(name)), *config_analysis(Path(name)), *accuracy()]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
