import json

import pytest

from tools.samples.sglang import ServerLog


@pytest.fixture
def days(tmp_path):
    for number in (5, 7):
        log = ServerLog(f"2026-01-{number:02} 10:00:00", number).boot().decode([1, 2])
        log.write(tmp_path / "logs" / f"r{number}" / "s.log")
    return tmp_path / "logs"


@pytest.mark.parametrize("words", [["diagnose"], ["verify"], ["hangs"], ["sql", "FROM lines"]])
def test_an_empty_window_says_what_the_store_covers(days, cli, words):
    cli("ingest", days)
    result = cli(*words, "--since", "2026-01-06", "--until", "2026-01-07")
    assert (result.code, result.out) == (2, "")
    assert "The store covers 2026-01-05 10:00:00 to 2026-01-07 10:0" in result.err


def test_a_run_outside_the_window_is_named_with_its_times(days, cli):
    cli("ingest", days)
    said = cli("verify", "--baseline", "r5", "--since", "2026-01-06").err
    assert "the run 'r5' lasted from 2026-01-05 10:00:00" in said


def test_undated_responses_go_with_their_run(days, cli):
    for run in ("r5", "r7"):
        (days / run / "r.jsonl").write_text(json.dumps({"text": run, "corrupt": True}))
    cli("ingest", days)
    window = ("--since", "2026-01-06", "--format", "json")
    assert cli("sql", "SELECT run FROM responses", *window).json == [{"run": "r7"}]
    assert cli("verify", "corruption-fixed", "--run", "r7", *window).code == 1


def test_a_window_does_not_hide_a_race(samples, cli):
    words = ("--run", "a-probe-race", "--since", "2026-01-01", "--store", samples.path)
    result = cli("verify", "no-races", *words)
    assert result.code == 1
    assert "Runs that show no time are left out: b-speed-off" in result.err


def test_a_window_is_refused_where_nothing_has_a_time(tmp_path, cli):
    (tmp_path / "counts.txt").write_text("     58 #running-req: 1\tcuda graph: True\n")
    assert "Nothing here shows a time" in cli("diagnose", "counts.txt", "--since", "2026-01-01").err
