import json
import os
from datetime import datetime

import pytest

import logscope
from logscope.store.snapshot import open_snapshot
from logscope.store.window import window
from tools.samples.sglang import ServerLog


def day(number, **args):
    return ServerLog(f"2026-01-{number:02} 10:00:00", number, **args).boot()


def test_reparse_needs_no_files_and_keeps_ids_and_line_numbers(
    tmp_path, ingested, cli, monkeypatch
):
    path = day(5).decode([1, 40]).write(tmp_path / "s.log")
    monkeypatch.setattr("logscope_parsers.versions.PARSERS", 0)
    store = ingested(path)
    monkeypatch.undo()
    monkeypatch.chdir(tmp_path)
    before = store.sql("FROM decode_batches")
    path.unlink()
    assert "--reparse" in cli("verify", "capture-preserved").out
    assert cli("ingest", "--reparse").out == "Parsed 1 source again.\n"
    assert store.sql("FROM decode_batches").equals(before)
    assert "--reparse" not in cli("verify", "capture-preserved").out


def test_runs_are_removed_by_name_and_by_age(tmp_path, ingested, cli):
    for number in (5, 6, 7):
        day(number).decode([number]).write(tmp_path / "logs" / f"r{number}" / "s.log")
    store = ingested(tmp_path / "logs")
    assert cli("remove", "r7", "--before", "2026-01-06", "--format", "json").json == {
        "removed": ["r5", "r7"]
    }
    assert store.capture().select("run", "batch_size").rows() == [("r6", 6)]
    assert store.sql("SELECT count(DISTINCT source_id) FROM parts").item() == 1
    assert "Did you mean 'r6'" in cli("remove", "r66").err
    cli("remove", "r6")
    assert cli("verify").code == 3


def test_runs_that_share_a_file_are_only_removed_together(tmp_path, ingested, cli):
    store = ingested(
        day(5).decode([1]).wait(90000).boot(tp_size=8).decode([2]).write(tmp_path / "s.log")
    )
    assert "can only be removed together" in cli("remove", "s").err
    assert cli("remove", "--before", "2026-01-06", "--format", "json").json == {"removed": []}
    assert store.runs().height == 2


def test_small_parts_are_merged(tmp_path, ingested):
    for number in range(1, 15):
        store = ingested(day(number).decode([number]).write(tmp_path / f"{number}.log"))
    assert store.sql("SELECT count(DISTINCT path) FROM parts WHERE table_name = 'lines'").item() < 5
    assert store.sql("SELECT sum(batch_size)::INT FROM decode_batches").item() == 105


def test_a_window_narrows_facts_rollups_and_runs_and_reads_only_its_files(tmp_path, ingested, cli):
    ingested(day(5).decode([1]).write(tmp_path / "old.log"))
    [old] = tmp_path.glob(".logscope/data/decode_batches/*")
    ingested(
        day(6).decode([2]).wait(3600).decode([3]).wait(3600).decode([4]).write(tmp_path / "new.log")
    )
    old.unlink()
    times = {"since": "2026-01-06 10:30", "until": "2026-01-06T11:30"}
    store = logscope.open(tmp_path / ".logscope", **times)
    assert store.sql("SELECT batch_size FROM decode_batches").rows() == [(3,)]
    assert store.runs()["run"].to_list() == ["new"]
    rows = cli(
        "capture", "--since", times["since"], "--until", times["until"], "--format", "json"
    ).json
    assert [(row["run"], row["batch_size"]) for row in rows] == [("new", 3)]


@pytest.mark.parametrize(
    "times", [("01/02/2026", None), ("2026-01-02T00:00Z", None), ("2026-02-01", "2026-01-01")]
)
def test_an_ambiguous_window_is_refused(times):
    with pytest.raises(logscope.LogscopeError, match="--since"):
        window(*times)


def test_a_missing_rollup_is_folded_by_readers_and_stored_by_the_next_writer(tmp_path, ingested):
    store = ingested(day(5).decode([1, 2]).write(tmp_path / "a.log"))
    manifest = tmp_path / ".logscope" / "manifest.json"
    content = json.loads(manifest.read_text())
    del content["tables"]["capture_rollup"]
    manifest.write_text(json.dumps(content))
    assert store.capture().height == 2
    ingested(day(6).decode([3]).write(tmp_path / "b.log"))
    assert open_snapshot(store.path).holds("capture_rollup")
    assert store.capture().height == 3


def test_an_unknown_table_stops_writers_but_not_readers(tmp_path, ingested, cli):
    store = ingested(day(5).decode([1]).write(tmp_path / "a.log"))
    manifest = tmp_path / ".logscope" / "manifest.json"
    content = json.loads(manifest.read_text())
    content["tables"]["from_the_future"] = {"version": 1, "files": []}
    manifest.write_text(json.dumps(content))
    assert store.capture().height == 1
    assert "Upgrade logscope" in cli("ingest", "a.log").err


def test_a_window_skips_files_without_years_unless_they_cross_new_year(tmp_path, ingested):
    def written(name, *times):
        path = tmp_path / name
        path.write_text("".join(f"INFO {time} [core.py:1] Something happened.\n" for time in times))
        os.utime(path, (0, datetime(2026, 2, 1).timestamp()))
        return path

    ingested(written("autumn.log", "10-01 10:00:00", "10-02 10:00:00"))
    [autumn] = tmp_path.glob(".logscope/data/lines/*")
    ingested(written("winter.log", "12-30 10:00:00", "01-01 10:00:00", "01-03 10:00:00"))
    autumn.unlink()
    store = logscope.open(tmp_path / ".logscope", since="2026-01-01", until="2026-01-02")
    assert store.sql("SELECT line_no FROM lines").rows() == [(2,)]


def test_old_text_that_is_in_no_run_is_removed_by_age(tmp_path, ingested, cli):
    day(5).decode([1]).write(tmp_path / "logs" / "a" / "s.log")
    for name, year in (("old.txt", 2020), ("new.txt", 2026)):
        (path := tmp_path / "logs" / name).write_text(f"Notes of {year}.\n")
        os.utime(path, (0, datetime(year, 6, 1).timestamp()))
    store = ingested(tmp_path / "logs")
    assert cli("remove", "a/", "--before", "2025-01-01", "--format", "json").json == {
        "removed": ["a"]
    }
    assert store.sql("SELECT text FROM lines").rows() == [("Notes of 2026.",)]


def test_options_for_files_are_not_ignored_by_upkeep(cli):
    assert "not to --reparse" in cli("ingest", "--reparse", "--set", "X=1").err
