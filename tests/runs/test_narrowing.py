"""A run of a large store is read alone, and gets the answers that it gets among all."""

import pytest

import logscope
from logscope.runs import narrowing
from logscope.store.snapshot import open_snapshot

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
