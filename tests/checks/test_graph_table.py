"""A table of steps mixes prefills with decodes, which must neither fail a run nor excuse it."""

import pytest

from tools.samples.vllm import VllmLog


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ({(8, "FULL"): 300, (5, "NONE"): 2, (20, "PIECEWISE"): 9, (900, "NONE"): 80}, "PASS"),
        ({(4, "FULL"): 300, (16, "NONE"): 400}, "FAIL"),
        ({(4, "FULL"): 300, (16, "PIECEWISE"): 200}, "INCONCLUSIVE"),
        ({(32, "FULL"): 3, (16, "PIECEWISE"): 200}, "INCONCLUSIVE"),
    ],
)
def test_steps_without_a_full_graph(cli, tmp_path, steps, outcome):
    cli("ingest", VllmLog().start().ready().table(steps).write(tmp_path / "vllm.log"))
    assert cli("verify", "capture-preserved", "--format", "json").json[0]["verdict"] == outcome


def test_more_tokens_than_requests_admitted_is_no_decode_step(cli, tmp_path):
    log = VllmLog().start(max_num_seqs=16).ready().table({(8, "FULL"): 30, (900, "NONE"): 80})
    cli("ingest", log.write(tmp_path / "vllm.log"))
    assert [row["batch_size"] for row in cli("capture", "--format", "json").json] == [8]
