"""Which traces of one folder make a run."""

import pytest

import logscope
from tests.tracing import Program

STAGES = {f"17.5-TP-{n}-{stage}.trace.json": n for n in (0, 1) for stage in ("DECODE", "EXTEND")}
RANKED = {f"{side}-rank{n}.json": n for side in ("before", "after") for n in (0, 1)}


@pytest.mark.parametrize(
    ("files", "alone", "runs"),
    [
        ({"trace_Baseline.json": None, "sync.json": None}, False, ["sync", "trace_Baseline"]),
        ({"default.json": None, "events.json": None}, False, ["job"]),
        (RANKED, False, ["after", "before"]),
        (RANKED, True, ["after", "before"]),
        (STAGES, True, ["job"]),
        ({"pod-ab.json": 0, "pod-cd.json": 1}, True, ["job"]),
        ({"a0.json": 0, "a1.json": 1, "other.json": 0}, True, ["a0", "other"]),
    ],
)
def test_names_set_traces_apart(tmp_path, files, alone, runs):
    folder = tmp_path / "job"
    paths = [
        Program().kernel(took=at + 1).kineto(folder / name, rank)
        for at, (name, rank) in enumerate(files.items())
    ]
    logscope.ingest(paths if alone else folder, tmp_path / "store")
    assert sorted(logscope.open(tmp_path / "store").runs()["run"]) == runs


def test_before_and_after_in_one_folder_are_compared(tmp_path):
    Program().steps(3, lambda p: p.kernel().sync()).kineto(tmp_path / "job/before.json")
    after = Program()
    after.now += 10**7
    after.steps(3, lambda p: p.kernel().sync_device().sync()).kineto(tmp_path / "job/after.json")
    logscope.ingest(tmp_path / "job", tmp_path / "store")
    [found] = logscope.open(tmp_path / "store").verify()
    assert (found.verdict, found.run, found.baseline) == ("FAIL", "after", "before")
