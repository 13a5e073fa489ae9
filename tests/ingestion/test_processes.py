"""Worker processes give what one process gives, whatever becomes of them. The logs are synthetic."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import logscope
from logscope.ingestion import processes
from logscope.ingestion.processes import ProcessPool
from tools.samples.sglang import ServerLog

TABLES = ("lines", "decode_batches", "settings", "boots", "capture_rollup", "load_rollup")


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 2)
    with ProcessPool() as pool:
        pool.expect(processes.WORKERS_FROM_BYTES)
        yield pool


def pid_after(seconds):
    subprocess.run(["sleep", str(seconds)], check=True)
    return os.getpid()


def die_unless_in(parent):
    if pid_after(0.05) != parent:
        os.kill(os.getpid(), 9)
    return "done"


def test_a_large_ingest_stores_what_a_small_one_would(tmp_path, monkeypatch):
    log = ServerLog().boot()
    while len(log.lines) < 100_000:
        log.prefill().decode(range(1, 41))
    packed = tmp_path / "server.log.gz"
    packed.write_bytes(gzip.compress(log.text.encode(), 1))
    logscope.ingest(packed, tmp_path / "alone")

    done, run = [], processes._Worker.run
    monkeypatch.setattr(processes._Worker, "run", lambda *task: [run(*task), done.append(1)][0])
    monkeypatch.setattr(processes, "usable_cores", lambda: 2)
    monkeypatch.setattr(processes, "WORKERS_FROM_BYTES", 2 * packed.stat().st_size)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "polars.py").write_text("raise SystemExit")
    before = set(psutil.Process().children())
    logscope.ingest(packed, tmp_path / "shared")

    assert done
    assert set(psutil.Process().children()) <= before
    alone, shared = (logscope.open(tmp_path / name) for name in ("alone", "shared"))
    for query in (f"FROM {table} ORDER BY ALL" for table in TABLES):
        assert alone.sql(query).equals(shared.sql(query)), query


def test_one_core_works_here_and_the_other_in_a_worker(pool):
    pids = set(pool.map(pid_after, [0.05] * 4))
    assert len(pids) == 2
    assert os.getpid() in pids


def test_the_task_of_a_killed_worker_is_done_here(pool):
    assert list(pool.map(die_unless_in, [os.getpid()] * 6)) == ["done"] * 6


@pytest.mark.parametrize("python", ["/no/python", None])
def test_an_ingest_goes_on_where_no_worker_can_start(pool, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    assert set(pool.map(pid_after, [0.05] * 4)) == {os.getpid()}


def test_a_worker_ends_when_its_pipe_closes():
    command = [sys.executable, "-c", processes._SERVE, "1"]
    assert subprocess.run(command, input=b"", timeout=60, check=False).returncode == 0


def test_a_worker_starts_although_a_script_put_a_path_object_on_sys_path(pool, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, Path("/somewhere")])
    assert len(set(pool.map(pid_after, [0.05] * 4))) == 2


def test_what_python_prints_at_its_start_is_not_taken_for_a_result(pool, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Loaded the site hooks', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    assert len(set(pool.map(pid_after, [0.05] * 4))) == 2
