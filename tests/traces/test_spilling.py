"""Large traces are judged within a memory bound."""

import gc
import tempfile

import pytest

import logscope
from logscope.analyses.streams import querying, streams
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
    assert store.rows(_LIMIT)[0][0].endswith("GiB")
    assert len(list(spill.iterdir())) == 1
    del store
    gc.collect()
    assert not list(spill.iterdir())
