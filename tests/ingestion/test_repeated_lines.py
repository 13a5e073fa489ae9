"""Lines that a log holds twice count once. The logs are synthetic."""

import pytest

from tools.samples.sglang import ServerLog

DECODES = "SELECT count(*) FROM decode_batches"


@pytest.mark.parametrize("again", [slice(-30, None), slice(20_000, None)], ids=["near", "far"])
def test_a_repeat_is_found_in_a_log_of_several_pieces(ingested, tmp_path, again):
    log = ServerLog().boot().decode([8] * 50_000)
    log.lines += log.lines[again]
    store = ingested(log.decode([8] * 10).write(tmp_path / "server.log"))
    assert store.sql(DECODES).item() == 50_010


def test_lines_without_a_year_are_not_behind_dated_ones(ingested, tmp_path):
    log = ServerLog().boot()
    for _rank in range(2):
        log.lines += [f"INFO 01-01 00:00:00 [loader.py:7] Step {at}" for at in range(3)]
        log.decode([8] * 5)
    store = ingested(log.write(tmp_path / "server.log"))
    assert store.sql("FROM problems").is_empty()
    assert store.sql(DECODES).item() == 10
