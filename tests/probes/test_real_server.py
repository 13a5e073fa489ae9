"""`probe server` against a real server and a small model: make real-model-test"""

import os
import socket
import subprocess
import time
from contextlib import suppress

import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRANSFORMERS = os.environ.get("LOGSCOPE_TEST_TRANSFORMERS")
pytestmark = pytest.mark.skipif(
    not TRANSFORMERS, reason="it downloads a model: run `make real-model-test`"
)


@pytest.fixture(scope="module")
def url():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [TRANSFORMERS, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        try:
            deadline = time.monotonic() + 600
            while not listens(port):
                assert process.poll() is None and time.monotonic() < deadline, "it did not start"
                time.sleep(1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def test_a_weak_model_with_no_tool_calls_is_not_called_corrupt(url, cli, monkeypatch):
    monkeypatch.setattr("logscope.probes.server.questions.CONVERSATIONS", 6)
    words = "--model", MODEL, "--concurrency", 2, "--trials", 6, "--timeout", 300, "-o", "real"
    result = cli("probe", "server", url, *words)
    assert result.out.startswith("0 of 6 conversations corrupt"), result
    assert "got right alone, no tool call" in result.out and "failed" not in result.out
    cli("ingest", "real")
    [row] = cli("corruption", "--format", "json").json["runs"]
    assert (row["trials"], row["corrupt"]) == (6, 0)


def test_an_unknown_model_is_named(url, cli):
    result = cli("probe", "server", url, "--model", "nobody/nothing")
    assert result.code == 2 and "model 'nobody/nothing'" in result.err
