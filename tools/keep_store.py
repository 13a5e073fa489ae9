"""Writes a small store, and the answers that it must always give: python -m tools.keep_store NAME

Run it for each release that changes a stored table. Never rewrite a store that is kept.
"""

import json
import shutil
import sys
from pathlib import Path

import logscope
from logscope.demo import samples_folder
from logscope.store.tables import TABLES
from tools.samples.vllm import VllmLog

KEPT = Path(__file__).parents[1] / "tests" / "compatibility" / "stores"
# A store records its inputs' paths, so they are read from a place that says nothing of a machine.
_INPUTS = Path("/tmp/logscope-kept")
_RUNS = (
    "incident-a/a-baseline",
    "incident-a/a-fix",
    "incident-b/b-register-on",
    "incident-c/c-device-sync",
    "incident-a/a-probe-canary",
    "incident-a/a-probe-race",
    "incident-d/d-phases",
    "incident-e/chat-2026-03-02",
    "incident-e/chat-2026-03-03",
)
_RECORDED = KEPT.parents[1] / "engine_live" / "recordings" / "recorded_stopped_rank"


def answers(store: logscope.Store, tables: list[str]) -> dict[str, object]:
    verdicts = [v for run in store.runs()["run"] for v in store.verify(run=run)]
    return {
        "rows": {name: store.sql(f"SELECT count(*) FROM {name}").item() for name in tables},
        "capture": [
            list(row)
            for row in store.capture().select("run", "batch_size", "captured", "eager").rows()
        ],
        "hangs": [list(row) for row in store.hangs().select("run", "ranks", "suspects").rows()],
        "corruption": [
            list(row) for row in store.corruption().select("run", "trials", "corrupt").rows()
        ],
        "streams": [
            list(row) for row in store.streams().select("run", "kernels", "device_syncs").rows()
        ],
        "verdicts": {f"{v.run} {v.check}": v.verdict.value for v in verdicts},
    }


def _vllm_log() -> VllmLog:
    """It fills the tables that no SGLang sample does."""
    log = VllmLog().start().ready().table({(8, "FULL"): 90, (600, "NONE"): 2}).stats(8, 400)
    return log.say("Received request cmpl-a7-0: params: SamplingParams(n=1), lora_request: None.")


def keep(name: str) -> None:
    (KEPT / name).mkdir(parents=True)
    for run in _RUNS:
        shutil.copytree(samples_folder() / run, _INPUTS / Path(run).name)
    try:
        shutil.copytree(_RECORDED, _INPUTS / _RECORDED.name)
        _vllm_log().write(_INPUTS / "synthetic-vllm" / "server.log")
        for note in _INPUTS.glob("c-*/run.toml"):
            note.unlink()  # it names a baseline that is not kept
        logscope.ingest(_INPUTS, KEPT / name / "store")
    finally:
        shutil.rmtree(_INPUTS)
    facts = [name for name, table in TABLES.items() if table.kind == "fact"]
    found = answers(logscope.open(KEPT / name / "store"), facts)
    (KEPT / name / "answers.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    keep(sys.argv[1])
