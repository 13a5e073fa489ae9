"""Which dumps make a run."""

import pytest

import logscope
from tools.samples.hanging import dump, entry, write_dump
from tools.samples.sglang import ServerLog


@pytest.mark.parametrize(
    ("place", "run"),
    [("job/trace_{}", "job"), ("trace_{}", "in"), ("job/node{0}/trace_{0}", "job")],
)
def test_a_jobs_dumps_stay_together_beside_unrelated_logs(tmp_path, place, run):
    for day in (1, 2):
        log = ServerLog(f"2024-03-0{day} 10:00:00").boot().decode([4] * 3)
        log.write(tmp_path / "in" / f"server{day}.log")
    for rank in range(3):
        entries = [entry("0", 1), entry("0", 2, done=False)][: 1 if rank == 2 else 2]
        write_dump(tmp_path / "in" / place.format(rank), dump(entries, {"0": range(3)}))
    summary = logscope.ingest(tmp_path / "in", tmp_path / "store")
    assert sorted(summary.runs) == [run, "server1", "server2"]
    assert {file.runs for file in summary.files if file.kind == "dump"} == {(run,)}
