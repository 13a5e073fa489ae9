"""What was released keeps working: its stores, and every public name."""

import json
import shutil

import pytest

import logscope
from tools import surface
from tools.keep_store import KEPT, answers
from tools.samples.sglang import ServerLog


def test_nothing_public_disappears_or_is_added_by_accident(samples):
    promised, present = set(surface.FILE.read_text().splitlines()), surface.surface(samples.path)
    assert sorted(promised - present) == [], "these were released, and must stay"
    assert sorted(present - promised) == [], (
        "if these are meant to be public: python -m tools.surface"
    )


@pytest.mark.parametrize("name", sorted(folder.name for folder in KEPT.iterdir()))
def test_a_kept_store_gives_its_answers_and_can_be_added_to(name, tmp_path, cli):
    path = shutil.copytree(KEPT / name / "store", tmp_path / ".logscope")
    expected = json.loads((KEPT / name / "answers.json").read_text())
    store = logscope.open(path)
    found = answers(store, list(expected["rows"]))
    found["verdicts"] = {key: found["verdicts"].get(key) for key in expected["verdicts"]}
    assert found == expected

    assert cli("ingest", "--reparse").code == 0
    log = ServerLog("2020-01-01").boot().decode([7])
    logscope.ingest(log.write(tmp_path / "added.log"), path)
    rows = store.capture().select("run", "batch_size", "captured", "eager").rows()
    assert [list(row) for row in rows] == [["added", 7, 1, 0], *expected["capture"]]
    assert store.sql("SELECT count(*) FROM lines").item() == expected["rows"]["lines"] + len(
        log.lines
    )
