"""Work must grow in step with the input. These tests count executed lines, and time nothing.

`python -m benchmarks.growth` measures the same dimensions, with the work of DuckDB and polars.
"""

import sys
from collections import Counter
from pathlib import Path

import pytest

import logscope
from benchmarks.growth.dimensions import DIMENSIONS
from logscope.checks import baselines, rules
from logscope.runs.catalog import catalog
from logscope.store.snapshot import open_snapshot
from logscope.store.views import BLOCK_LINES
from logscope.thresholds import Thresholds
from logscope_parsers.reading.pieces import PIECE_LINES, Cutter
from tools.samples.hanging import serve, time_out
from tools.samples.sglang import ServerLog

SMALL, LARGE = 8, 32
PACKAGE = str(Path(logscope.__file__).parent)
QUESTIONS = (["diagnose"], ["bottleneck"], ["verify", *rules.names()])


def lines_run(work):
    """How often each line of the package is executed."""
    counts = Counter()

    def count(frame, event, argument):
        counts[frame.f_code, frame.f_lineno] += 1
        return count

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.startswith(PACKAGE) else None)
    try:
        work()
    finally:
        sys.settrace(before)
    return counts


@pytest.mark.parametrize(
    "dimension", ["files", "replicas", "pool", "hangs", "stalls", "ranks", "experiments"]
)
def test_no_line_runs_as_often_as_the_square_of_the_input(dimension, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(baselines, "_MOST_PAIRS", 1)

    def work(size):
        (folder := tmp_path / f"of{size}" / "logs").mkdir(parents=True)
        DIMENSIONS[dimension].write(folder, size)
        for words in (["ingest", folder], *QUESTIONS):
            result = cli(*words, "--store", folder.parent / "store")
            assert result.code != 2, result.err

    small, large = lines_run(lambda: work(SMALL)), lines_run(lambda: work(LARGE))
    quadratic = {
        f"{code.co_filename}:{line}": (small[code, line], times)
        for (code, line), times in large.items()
        if times >= LARGE**2 / 4 and times > 2 * LARGE / SMALL * small[code, line] > 0
    }
    assert quadratic == {}


def test_each_line_of_a_crash_loop_is_in_one_boot(ingested, tmp_path):
    DIMENSIONS["boots"].write(tmp_path, 100)
    store = ingested(tmp_path / "server.log")
    snapshot = open_snapshot(tmp_path / ".logscope")
    assert snapshot.column(int, BLOCK_LINES) != [None]
    assert snapshot.column(int, "SELECT sum(len(restarts)) FROM spans") == [0]
    written = len((tmp_path / "server.log").read_text().splitlines())
    assert store.sql("SELECT count(*), count(DISTINCT pos) FROM lines").rows() == [(written,) * 2]
    by_epoch = store.sql("SELECT epoch, count(*) FROM decode_batches GROUP BY ALL ORDER BY ALL")
    assert by_epoch.rows() == [(epoch, 3) for epoch in range(1, 101)]


def test_replicas_that_share_their_search_still_get_the_baseline_that_hung(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(baselines, "_MOST_PAIRS", 1)
    time_out(serve(ServerLog().boot(), 2).wait(360), range(2)).write(tmp_path / "logs/hung.log")
    serve(ServerLog("2026-01-06 10:00:00").boot(), 2).write(tmp_path / "logs/calm.log")
    for name in ("one", "two", "three"):
        serve(ServerLog("2026-01-07 10:00:00", name).boot(), 2).write(tmp_path / f"logs/{name}.log")
    cli("ingest", "logs")
    store = open_snapshot(tmp_path / ".logscope")
    replicas = catalog(store).each(["one", "two", "three"])
    cases = baselines.cases_of("no-hang", store, replicas, None, Thresholds())
    assert [str(case.baseline) for case in cases] == ["hung"] * 3


@pytest.mark.parametrize("glue", ["", "\r"])
def test_every_record_of_one_long_line_is_read(glue, ingested, tmp_path):
    log = ServerLog().boot()
    first = len(log.lines)
    log.lines[first:] = [glue.join(log.decode([8] * 3000).lines[first:])]
    store = ingested(log.write(tmp_path / "server.log"))
    assert store.sql("SELECT count(*) FROM decode_batches").item() == 3000


@pytest.mark.parametrize("block", [1000, 4096, 1 << 20])
def test_short_lines_are_cut_by_their_number_however_they_are_read(block):
    text = b"short\n" * (3 * PIECE_LINES - 7)
    blocks = (text[at : at + block] for at in range(0, len(text), block))
    lines = [piece.lines for piece in Cutter(1).pieces(blocks)]
    assert lines == [PIECE_LINES, PIECE_LINES, PIECE_LINES - 7]


def test_files_that_tail_joined_stay_in_one_piece():
    text = b"==> a.log <==\n" + b"short\n" * (2 * PIECE_LINES)
    assert len(list(Cutter(1).pieces([text]))) == 1
