"""The unread rest of a log may hold the fault. The logs are synthetic."""

import gzip

from tools.samples.sglang import ServerLog


def test_only_a_log_that_was_read_whole_has_no_incident(cli, tmp_path):
    for name, day, lost in (("whole", "2026-01-01", 0), ("cut", "2026-02-01", 200)):
        packed = gzip.compress(ServerLog(day).boot().decode([8] * 3000).text.encode())
        (tmp_path / f"{name}.log.gz").write_bytes(packed[: len(packed) - lost])
    cli("ingest", "whole.log.gz", "cut.log.gz")
    said = cli("diagnose").out
    assert "whole: no incident." in said
    assert "cut: no fault is logged, but a log was read only in part." in said
