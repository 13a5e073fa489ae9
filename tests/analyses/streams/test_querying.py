"""Large traces are judged in order, and within a memory bound."""

import gc
import tempfile

import pytest

import logscope
from logscope.analyses.streams import querying, streams
from logscope.analyses.streams.order.op import Op
from logscope.checks.verifying import verify
from logscope.store.snapshot import open_snapshot
from tests.tracing import Program

_LIMIT = "SELECT current_setting('memory_limit')"


@pytest.mark.parametrize("memory", ["256MB", "1MB"])
def test_the_bound_changes_no_answer_and_leaves_nothing(tmp_path, monkeypatch, memory):
    trace = Program().copy(7).kernel(13).sync().nsight(tmp_path / "t.sqlite")
    logscope.ingest(trace, tmp_path / "store")
    (spill := tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spill))
    monkeypatch.setattr(querying, "_LARGE_GPU_ROWS", 1)
    monkeypatch.setattr(querying, "_MEMORY", memory)
    store = open_snapshot(tmp_path / "store")
    assert verify(store, ["streams-ordered"], [], []).verdicts[0].verdict == "FAIL"
    assert streams(store)[0].kernels == 1
    assert store.column(str, _LIMIT)[0].endswith("GiB")
    assert len(list(spill.iterdir())) == 1
    del store
    gc.collect()
    assert not list(spill.iterdir())


@pytest.mark.parametrize("pause_us", [0, 900])
def test_a_sync_is_placed_alike_whether_the_call_before_it_is_near_or_far(tmp_path, pause_us):
    program = Program().kernel(13, took=1)
    for issue in (
        lambda p: p,
        lambda p: p.kernel(took=1),
        lambda p: p.copy(7, "DtoH pageable", took=1),
    ):
        with program.range("layer"):
            issue(program.kernel(took=1).sync(13)).now += pause_us
            program.sync().now += pause_us
    logscope.ingest(program.kernel().nsight(tmp_path / "t.sqlite"), tmp_path / "store")
    calls = streams(open_snapshot(tmp_path / "store"))[0].processes[0].syncs.calls
    assert [sync.repeats for sync in calls] == [False, True, False, False, False, False]
    assert {(sync.kind, sync.range) for sync in calls} == {("stream_sync", "layer")}


def test_ops_come_in_the_order_of_issue_with_only_the_ends_of_each_row_of_kernels(tmp_path):
    """The query sorts ahead of its window, so this rests on DuckDB keeping the order of rows."""
    programs = [Program(pid) for pid in (1, 2, 3)]
    for program in programs:
        for _ in range(1500):
            program.kernel().kernel().kernel().copy().kernel(13)
        program.kernel().kernel().kernel().work.reverse()
    logscope.ingest(programs[0].nsight(tmp_path / "t.sqlite", *programs[1:]), tmp_path / "store")
    store = open_snapshot(tmp_path / "store")
    [source] = store.column(int, "SELECT DISTINCT source_id FROM traces")
    rows = querying.streamed(store, Op, "trace_order", sources=[source])
    found = [(pid, [op.correlation for op in own]) for (_, pid), own in rows]
    kept = [first + at for first in range(1, 7500, 5) for at in (0, 3, 4)] + [7501, 7503]
    assert found == [(pid, kept) for pid in (1, 2, 3)]
