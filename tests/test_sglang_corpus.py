import json

import pytest

import logscope


@pytest.fixture(scope="module")
def corpus(shared, tmp_path_factory):
    folder = shared / "corpus" / "sglang"
    entries = json.loads((folder / "manifest.json").read_text())
    entries = entries["files"] if isinstance(entries, dict) else entries
    logs = {
        str(folder / e["file"]): e["expect"] for e in entries if "bench_rows" not in e["expect"]
    }
    store = tmp_path_factory.mktemp("corpus") / "store"
    logscope.ingest(logs, store)
    return logscope.open(store), logs


@pytest.mark.parametrize(
    ("key", "value", "table", "absent"),
    [
        ("decode_lines", "count(*)", "decode_batches", 0),
        ("graph_true", "count(*) FILTER (cuda_graph)", "decode_batches", 0),
        ("graph_false", "count(*) FILTER (NOT cuda_graph)", "decode_batches", 0),
        ("prefill_lines", "count(*)", "prefill_batches", 0),
        ("boots", "count(*)", "boots", 0),
        ("captured_max_bs", "max(captured_max_bs)", "boots", None),
        ("tp_size", "max(tp_size)", "boots", None),
        (
            "cuda_graph_max_bs",
            "max(TRY_CAST(value AS INT)) FILTER (key IN ('cuda_graph_max_bs', 'cuda_graph_max_bs_decode'))",
            "configs",
            None,
        ),
    ],
)
def test_every_real_log_agrees_with_its_manifest(corpus, key, value, table, absent):
    store, logs = corpus
    found = dict(store.sql(f"SELECT path, {value} FROM {table} GROUP BY path").rows())
    assert {path: found.get(path, absent) for path in logs} == {p: e[key] for p, e in logs.items()}
