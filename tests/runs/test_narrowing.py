"""A run of a large store is read alone, and gets the answers that it gets among all."""

import pytest

import logscope
from logscope.analyses.by_run import run_rows
from logscope.analyses.data_loss import Problem
from logscope.runs import narrowing
from logscope.runs.catalog import catalog
from logscope.store.snapshot import open_snapshot
from tools.samples.sglang import ServerLog

RUNS = ("a-fix", "b-register-on", "d-phases", "tools-2026-03-06")


@pytest.mark.parametrize("run", RUNS)
def test_a_run_that_is_read_alone_gets_the_same_answers(samples, monkeypatch, run):
    def answers():
        store = logscope.open(samples.path)
        return store.diagnose(run).rows(), [one.to_dict() for one in store.verify(run=run)]

    among_all = answers()
    monkeypatch.setattr(narrowing, "MANY_RUNS", 0)
    assert answers() == among_all


def test_only_the_first_runs_are_read_alone(samples, monkeypatch):
    monkeypatch.setattr(narrowing, "MANY_RUNS", 0)
    store = open_snapshot(samples.path)
    read = [
        narrowing.holding(store, run).column(str, "SELECT DISTINCT run FROM lines")
        for run in (*RUNS[:3], RUNS[0])
    ]
    assert [len(names) == 1 for names in read] == [True, True, False, True]


def test_a_torn_line_of_another_run_in_the_same_log_changes_nothing(tmp_path, monkeypatch):
    """The log is synthetic. Only a run that is read among all can see the other's lines."""
    log = ServerLog().decode([8] * 3).boot().decode([8]).boot(tp_size=4).decode([8] * 3)
    lines = log.text.splitlines()[1:]
    for at in (0, -2):
        lines[at] = lines[at].partition("#token")[0]
    (tmp_path / "server.log").write_text("\n".join([*lines, ""]))
    logscope.ingest(tmp_path / "server.log", tmp_path / "store")

    def at_edge():
        store = open_snapshot(tmp_path / "store")
        runs = catalog(store).runs
        return [one.at_edge for run in runs for one in run_rows(store, Problem, "problems", run)]

    among_all = at_edge()
    monkeypatch.setattr(narrowing, "MANY_RUNS", 0)
    assert among_all == at_edge() == [True, False]
