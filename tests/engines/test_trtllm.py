import pytest

VERSION = "[TensorRT-LLM] TensorRT LLM version: 1.2.0"
GRAPHS = "CudaGraphConfig(batch_sizes=[1, 2, 4, 8], max_batch_size=8, enable_padding=False)"


def said(minute, *messages):
    return [f"[01/05/2026-10:{minute:02}:00] [TRT-LLM] [I] {message}" for message in messages]


def steps(minute, sizes):
    return said(
        minute,
        *(
            f"iter = {at}, global_rank = 0, host_step_time = 10.0ms, num_scheduled_requests: {size}, "
            f"states = {{'num_ctx_requests': 0, 'num_ctx_tokens': 0, 'num_generation_tokens': {size}}}"
            for at, size in enumerate(sizes)
        ),
    )


def boot(minute, sizes=(4, 2, 1), graphs=GRAPHS, free=900):
    """As the engine does it: steps are logged between two passes, and the config comes last."""
    warm_up = [f"Creating CUDA graph instances for {len(sizes)} batch sizes."] * bool(sizes)
    warm_up += [
        f"Run generation-only CUDA graph warmup for batch size={n}, draft_len=0" for n in sizes
    ]
    return [
        VERSION,
        VERSION,
        *said(minute, *warm_up),
        *steps(minute, [1]),
        *said(minute, *warm_up),
        VERSION,
        *said(minute, "LLM Args:"),
        (
            f"model='m' tensor_parallel_size=2 kv_cache_config=KvCacheConfig(max_tokens={free}) "
            f"max_batch_size=4 cuda_graph_config={graphs} print_iter_log=True"
        ),
        "INFO:     Application startup complete.",
    ]


@pytest.fixture
def log(cli, tmp_path):
    def ingest(lines):
        (tmp_path / "trt.log").write_text("\n".join(lines) + "\n")
        cli("ingest", "trt.log")
        return cli("sql", "FROM boots ORDER BY boot_id", "--format", "json").json

    return ingest


def verdict(cli, *words):
    return cli("verify", "capture-preserved", *words, "--format", "json").json[0]


def test_eligible_steps_are_not_replays(cli, log):
    [one] = log([*boot(0), *steps(1, [4] * 80)])
    assert (one["engine"], one["captured_sizes"], one["padding"]) == ("trtllm", [1, 2, 4], False)
    assert {row["ratio"] for row in cli("capture", "--format", "json").json} == {None}
    assert verdict(cli)["verdict"] == "INCONCLUSIVE"
    assert "trace" in verdict(cli)["next_step"]


def test_no_graphs_fails(cli, log):
    log(boot(0, sizes=(), graphs=None))
    assert verdict(cli)["verdict"] == "FAIL"


def test_a_size_that_was_silently_skipped_fails(cli, log):
    log(boot(0, sizes=(2, 1)))
    assert verdict(cli, "--max-bs", 4)["verdict"] == "FAIL"


def test_a_restart_is_a_boot_of_the_same_run_and_a_client_is_none(log):
    found = log([*boot(0), VERSION, *steps(1, [2]), *boot(5, free=901), *steps(6, [2])])
    assert [(one["run"], one["epoch"]) for one in found] == [("trt", 1), ("trt", 2)]


def test_the_hang_detector_fails_no_hang(cli, log):
    hang = said(7, "Hang detected after 300 seconds.", "Hang detected on rank 1 in PyExecutor.")
    log([*boot(0), *steps(1, [4] * 9), *hang])
    assert cli("verify", "no-hang").code == 1
    assert [cluster["suspects"] for cluster in cli("hangs", "--format", "json").json] == [[]]
