import bz2
import gzip
import json
import lzma
import os

import pytest

from tools.samples.sglang import ServerLog

LOG = ServerLog(api_key="sk-very-secret").boot().decode([1, 8, 32] * 400).text
COUNT = ("sql", "SELECT count(*) AS n FROM decode_batches", "--format", "json")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("folder", "holds no files"),
        (b"", "empty"),
        (bytes(range(256)) * 40, "binary"),
        (b"\x1f\x8b\x08\x00\x00\x00", "truncated"),
        (b"Dear diary,\nnothing happened.\n", "no log line"),
    ],
)
def test_unusable_input_is_named_and_stops_no_other(cli, tmp_path, content, cause):
    bad = tmp_path / "in" / "bad"
    bad.parent.mkdir()
    bad.mkdir() if content == "folder" else content is None or bad.write_bytes(content)
    alone = cli("ingest", bad)
    assert alone.code == 2
    assert f"{bad}: " in alone.err
    assert cause in alone.err
    (tmp_path / "good.log").write_text(LOG)
    together = cli("ingest", bad, "good.log")
    assert together.code == 0
    assert "in/bad" in together.out
    assert cli(*COUNT).json == [{"n": 1200}]


@pytest.mark.parametrize(
    "compress",
    [gzip.compress, bz2.compress, lzma.compress, lambda data: data.decode().encode("utf-16")],
)
def test_compression_and_encoding_are_told_by_content(cli, tmp_path, compress):
    (tmp_path / "server.log").write_bytes(compress(LOG.encode()))
    cli("ingest", "server.log")
    assert cli(*COUNT).json == [{"n": 1200}]


def test_a_cut_archive_keeps_its_lines_and_withholds_a_pass_until_it_is_whole(cli, tmp_path):
    whole = gzip.compress(LOG.encode())
    (tmp_path / "s.log.gz").write_bytes(whole[: len(whole) // 2])
    assert "s.log.gz: the compressed data is truncated" in cli("ingest", "s.log.gz").out
    assert 300 < cli(*COUNT).json[0]["n"] < 1200
    verdict = cli("verify", "capture-preserved", "--format", "json")
    assert (verdict.code, verdict.json[0]["reason"]) == (3, "read-in-part")
    (tmp_path / "s.log.gz").write_bytes(whole)
    cli("ingest", "s.log.gz")
    assert (cli(*COUNT).json, cli("verify", "capture-preserved").code) == ([{"n": 1200}], 0)


def test_a_link_loop_is_read_once_and_a_broken_link_is_named(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "s.log").write_text(LOG)
    os.symlink(tmp_path / "logs", tmp_path / "logs" / "loop")
    os.symlink("self", tmp_path / "logs" / "self")
    os.symlink("s.log", tmp_path / "logs" / "latest.log")
    assert "logs/self: Too many levels" in cli("ingest", "logs").out
    assert cli(*COUNT).json == [{"n": 1200}]


def test_no_secret_reaches_the_store(cli, tmp_path):
    import polars as pl

    (tmp_path / "s.log").write_text(LOG)
    cli("ingest", "s.log", "--set", "HF_TOKEN=sk-very-secret")
    files = list(tmp_path.glob(".logscope/data/*/*.parquet"))
    assert len(files) > 8
    assert not [file for file in files if "very-secret" in str(pl.read_parquet(file).to_dicts())]


@pytest.mark.parametrize("words", [("ingest", "s.log"), ("runs",), ("verify",)])
def test_a_store_from_a_newer_release_is_refused_and_left_alone(cli, tmp_path, words):
    (tmp_path / "s.log").write_text(LOG)
    cli("ingest", "s.log")
    manifest = tmp_path / ".logscope" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    before = sorted(manifest.parent.rglob("*")), manifest.read_text()
    result = cli(*words)
    assert (result.code, "newer release" in result.err) == (2, True)
    assert (sorted(manifest.parent.rglob("*")), manifest.read_text()) == before


def test_a_parsers_fault_costs_only_its_own_file(cli, tmp_path, monkeypatch):
    from logscope.ingestion import reading

    def faulty(pieces, parse=reading.parse_pieces):
        if any(b"poison" in piece.data for piece in pieces):
            raise KeyError
        return parse(pieces)

    monkeypatch.delenv("LOGSCOPE_DEBUG")
    monkeypatch.setattr(reading, "parse_pieces", faulty)
    (tmp_path / "a.log").write_text(LOG)
    (tmp_path / "b.log").write_text("poison\n")
    assert "b.log: lines 1 to 1 could not be parsed" in cli("ingest", "a.log", "b.log").out
    assert cli(*COUNT).json == [{"n": 1200}]


def test_a_log_of_endless_restarts_is_refused_by_name(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("logscope.ingestion.source_updates.MOST_START_UP_LINES", 3)
    log = ServerLog()
    for _ in range(4):
        log.boot(ready=False).wait(60)
    result = cli("ingest", log.write(tmp_path / "loop.log"))
    assert result.code == 2
    assert "loop.log: it has 4 lines that begin a start-up" in " ".join(result.err.split())
