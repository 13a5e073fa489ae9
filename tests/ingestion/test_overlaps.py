"""A new log is compared only with those near it in time. All logs here are synthetic."""

from datetime import datetime, timedelta

import logscope
from logscope.ingestion import overlaps
from tools.samples.sglang import ServerLog


def test_snapshots_count_once_in_a_folder_of_many_logs(tmp_path, monkeypatch):
    logs, store = tmp_path / "logs", tmp_path / "store"
    servers = [ServerLog(datetime(2026, 1, 5) + timedelta(hours=n), n) for n in range(30)]
    for n, server in enumerate(servers):
        server.boot().decode([8] * 20).write(logs / f"{n}.log")

    def add_snapshot(n):
        text = servers[n].decode([8] * 5).text.splitlines(keepends=True)
        (logs / f"{n}-later.log").write_text("".join(text[-20:]))
        logscope.ingest(logs, store)

    add_snapshot(0)
    compared, compare = [], overlaps._mark_overlaps

    def spy(some, facts):
        compared.append(len(some))
        compare(some, facts)

    monkeypatch.setattr(overlaps, "_mark_overlaps", spy)
    add_snapshot(29)
    add_snapshot(8)  # 0-later.log is compared again, with 0.log
    assert compared[0] == 10
    assert logscope.open(store).sql("SELECT count(*) FROM decode_batches").item() == 30 * 20 + 15
