import pytest

NOW = "[2026-03-04 05:06:07{}] "
DICT = "server_args={'model_path': '/m/x', 'tp_size': 4, 'moe_dense_tp_size': 1, 'api_key': 'hunter2', %s}"
NESTED = (
    "'cuda_graph_config': {'decode': {'backend': '%s', 'bs': [1, 2]}, "
    "'prefill': {'backend': 'disabled'}}"
)


def boot(ingested, tmp_path, *messages):
    lines = [NOW.format("" if "server_args" in m else " TP0") + m for m in messages]
    (tmp_path / "server.log").write_text("\n".join(lines) + "\n")
    store = ingested(tmp_path / "server.log")
    [row] = store.sql("FROM boots").to_dicts()
    return row, dict(store.sql("SELECT key, value FROM configs").rows())


def test_arguments_as_a_dict_are_flattened_and_masked(ingested, tmp_path):
    row, config = boot(ingested, tmp_path, DICT % (NESTED % "full"))
    assert (row["model"], row["tp_size"], row["graph_mode"], row["prefill_graphs"]) == (
        "/m/x",
        4,
        "full",
        False,
    )
    assert config["cuda_graph_config.decode.bs"] == "[1, 2]"
    assert config["api_key"] == "<masked>"


def test_a_disabled_decode_backend_means_graphs_off(ingested, tmp_path):
    assert boot(ingested, tmp_path, DICT % (NESTED % "disabled"))[0]["graph_mode"] == "off"


def test_cut_arguments_lose_only_their_last_field(ingested, tmp_path):
    _, config = boot(ingested, tmp_path, "server_args=ServerArgs(tp_size=8, cuda_graph_max_bs=51")
    assert config == {"tp_size": "8"}


@pytest.mark.parametrize(
    ("lines", "ceiling"),
    [
        (["Capture cpu graph bs [1, 2, 16]"], 16),
        (
            [
                "Capture target decode CUDA graph begin. num_tokens_per_bs=1, bs=[1, 24], avail mem=1 GB"
            ],
            24,
        ),
        (["Capture target verify CUDA graph end. bs=[1, 48], elapsed=2.0 s"], 48),
        (
            [
                "Capture cuda graph bs [1, 8]",
                "Capture draft cuda graph begin.",
                "Capture cuda graph bs [1, 64]",
            ],
            8,
        ),
        (["Capture draft decode CUDA graph begin. backend=full, bs=[1, 64]"], None),
        (["Capture target prefill CUDA graph begin. num_tokens=[4, 4096]"], None),
        (["Capture cuda graph num tokens [4, 4096]"], None),
        (["Capture cuda graph bs [1, 2, 4, 8"], None),
    ],
)
def test_the_ceiling_comes_from_the_target_decode_list(ingested, tmp_path, lines, ceiling):
    assert boot(ingested, tmp_path, DICT % "'port': 1", *lines)[0]["captured_max_bs"] == ceiling
