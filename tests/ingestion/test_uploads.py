"""Uploads are known by their content, and no run is renamed in silence."""

import gzip
import io
import sys
import tarfile
import tempfile

import pytest

import logscope
from logscope.analyses.browsing.excerpts import excerpts
from logscope.errors import LogscopeError
from logscope.evidence import Evidence
from logscope.ingestion.uploads import NameTaken, ingest_uploads
from logscope.store.snapshot import open_snapshot
from tools.samples.sglang import ServerLog


def log(day, decodes=5):
    return ServerLog(f"2026-01-{day:02} 10:00:00").boot().decode([4] * decodes).text.encode()


def bundle(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


class Workspace:
    """A store, and a folder of logs beside it."""

    def __init__(self, folder):
        self.folder, self.store = folder, folder / ".logscope"

    def upload(self, name, content, run=None, **options):
        return ingest_uploads([(name, io.BytesIO(content))], run, self.store, **options)

    def ingest(self, name, content, **options):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return logscope.ingest(path, self.store, **options)

    def column(self, query):
        return logscope.open(self.store).sql(query).to_series().to_list()

    @property
    def days(self):
        """The day on which each run began."""
        rows = logscope.open(self.store).sql("SELECT run, day(first_ts) FROM runs")
        return dict(rows.iter_rows())

    @property
    def paths(self):
        return self.column("SELECT path FROM sources ORDER BY source_id")


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


def test_the_first_of_several_files_of_one_name_keeps_it(workspace):
    for day in (7, 5, 6):
        assert not workspace.upload("server.log", log(day)).warnings
    assert workspace.days == {"server": 7, "upload-2/server": 5, "upload-3/server": 6}
    assert workspace.paths == [f"<upload-{number}>/server.log" for number in (1, 2, 3)]


def test_an_upload_does_not_take_the_name_of_an_ingested_log(workspace):
    workspace.ingest("logs/server.log", log(5))
    workspace.upload("server.log", log(6))
    assert workspace.days == {"server": 5, "upload-1/server": 6}


def test_an_ingested_log_does_not_take_the_name_of_an_upload(workspace):
    workspace.upload("server.log", log(5))
    workspace.ingest("logs/server.log", log(6))
    assert workspace.days == {"server": 5, "logs/server": 6}


def test_namesakes_in_one_upload_are_both_kept(workspace):
    files = [("server.log", io.BytesIO(log(day))) for day in (5, 6)]
    ingest_uploads(files, store=workspace.store)
    assert sorted(workspace.days.values()) == [5, 6]


def test_a_bundle_that_is_uploaded_again_changes_nothing(workspace):
    packed = bundle({"a/server.log": log(5), "b/server.log": log(6), "a/run.toml": b"x = 1\n"})
    workspace.upload("incident.tgz", packed)
    before = workspace.paths, workspace.days
    for name in ("incident.tgz", "incident (1).tgz"):
        assert {file.status for file in workspace.upload(name, packed).files} == {"unchanged"}
        assert (workspace.paths, workspace.days) == before
    assert not any(tempfile.gettempdir() in path for path in workspace.paths)


def test_a_later_bundle_extends_the_logs_of_an_earlier_one(workspace):
    workspace.upload("incident.tgz", bundle({"a/server.log": log(5)}))
    later = workspace.upload("incident.tgz", bundle({"a/server.log": log(5, 9), "b/x.log": log(6)}))
    assert sorted(file.status for file in later.files) == ["grown", "new"]
    assert workspace.days == {"a": 5, "b": 6}


def test_another_bundle_of_the_same_name_replaces_nothing(workspace):
    for day in (5, 6):
        workspace.upload("incident.tgz", bundle({"a/server.log": log(day)}))
    assert workspace.days["a"] == 5 and sorted(workspace.days.values()) == [5, 6]


@pytest.mark.parametrize(
    ("first", "name", "content", "decodes"),
    [
        ("ingest", "server.log", log(5), 5),
        ("ingest", "copy.log.gz", gzip.compress(log(5)), 5),
        ("upload", "server.log", log(5, 9), 9),
        ("pipe", "logs.tgz", bundle({"logs/server.log": log(5, 9)}), 9),
    ],
    ids=["equal", "compressed", "grown", "bundled"],
)
def test_a_copy_of_a_stored_log_is_that_log(workspace, monkeypatch, first, name, content, decodes):
    if first == "pipe":
        pipe(workspace, monkeypatch, log(5))
    else:
        getattr(workspace, first)("server.log", log(5))
    before = workspace.paths, workspace.days
    workspace.upload(name, content)
    assert (workspace.paths, workspace.days) == before
    assert workspace.column("SELECT count(*) FROM decode_batches") == [decodes]


@pytest.mark.parametrize("cut", [0, 30], ids=["whole lines", "half a line"])
def test_a_shorter_copy_of_a_stored_log_adds_nothing(workspace, cut):
    def with_secret(text):
        return text.replace(b"\n", b"\nexport HF_TOKEN=abcdefgh12345678\r\n", 1)

    workspace.ingest("logs/server.log", with_secret(log(5, 9)))
    older = with_secret(log(5))
    [file] = workspace.upload("old.log", older[: len(older) - cut]).files
    assert (file.status, workspace.days) == ("unchanged", {"server": 5})
    assert workspace.column("SELECT count(*) FROM decode_batches") == [9]


def test_a_shorter_log_that_only_starts_alike_is_kept(workspace):
    workspace.ingest("logs/server.log", log(5, 9))
    [file] = workspace.upload("other.log", log(5) + b"Killed\n").files
    assert file.status == "new"


def test_an_upload_that_is_ingested_later_is_one_run(workspace):
    workspace.upload("server.log", log(5))
    workspace.ingest("logs/server.log", log(5, 9))
    assert workspace.days == {"server": 5}
    assert workspace.paths == [str(workspace.folder / "logs/server.log")]
    [quoted] = excerpts(open_snapshot(workspace.store), Evidence("<upload-1>/server.log", 2), 0)
    assert quoted.lines[0].text == log(5).decode().splitlines()[1]


def pipe(workspace, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    return logscope.ingest("-", workspace.store)


def test_a_second_piped_bundle_replaces_nothing(workspace, monkeypatch):
    for day in (5, 6, 5):
        assert not pipe(workspace, monkeypatch, bundle({"a/server.log": log(day)})).warnings
    assert workspace.days["a"] == 5 and sorted(workspace.days.values()) == [5, 6]
    assert len(set(workspace.paths)) == 2


def test_the_name_of_a_stored_run_is_refused_until_it_is_confirmed(workspace):
    workspace.ingest("night.log", log(5))
    with pytest.raises(NameTaken, match="night"):
        workspace.upload("more.log", log(6), "night")
    assert len(workspace.paths) == 1
    assert not workspace.upload("more.log", log(6), "night", add_to_run=True).warnings
    assert workspace.days == {"night": 5} and len(workspace.paths) == 2


def test_a_stored_log_that_is_uploaded_under_a_new_name_says_so(workspace):
    workspace.upload("server.log", log(5))
    (warning,) = workspace.upload("server.log", log(5), "before").warnings
    assert "server is now called before" in warning
    with pytest.raises(NameTaken):
        workspace.upload("other.log", log(6), "server")


def test_an_ingest_or_a_removal_that_renames_a_run_says_so(workspace, cli):
    workspace.ingest("a/server.log", log(5))
    (warning,) = workspace.ingest("b/server.log", log(6)).warnings
    assert "server is now called a/server" in warning
    with pytest.raises(LogscopeError, match="is now 'a/server'"):
        logscope.open(workspace.store).capture("server")
    assert "b/server is now called server" in cli("remove", "a/server").err


def test_an_unusable_upload_is_named_without_a_folder_of_this_machine(workspace):
    with pytest.raises(LogscopeError, match=r"<upload-1>/empty\.log: it is empty"):
        workspace.upload("empty.log", b"")
