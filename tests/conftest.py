import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import logscope
from logscope.cli import main
from logscope.demo import samples_folder

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["LOGSCOPE_DEBUG"] = "1"  # a fault in logscope must fail a test, not become a message
os.environ.pop("LOGSCOPE_STORE", None)


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in tmp_path, so the default store is tmp_path/.logscope."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def ingested(tmp_path):
    """Ingests paths into this test's store, and opens it."""

    def ingest(*paths, **options):
        logscope.ingest(paths, tmp_path / ".logscope", **options)
        return logscope.open(tmp_path / ".logscope")

    return ingest


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A store of sample_logs. Do not write to it."""
    store = tmp_path_factory.mktemp("samples") / "store"
    logscope.ingest(samples_folder(), store)
    return logscope.open(store)


@pytest.fixture(scope="session")
def shared():
    """Real files with expected values. They are other people's, and are not in this repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference files are not beside this checkout, in ../shared")
    return folder
