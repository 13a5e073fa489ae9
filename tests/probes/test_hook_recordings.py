import json

from logscope.analyses.probes import probes
from logscope.render.probes import findings
from logscope.store.snapshot import open_snapshot


def test_a_recording_shows_the_null_stream_and_each_change(ingested, tmp_path):
    head = {"logscope_probe": "hooks", "version": 1, "subject": "Net", "started": "2026-01-01"}
    calls = [["hook", f"layers.{at}", "cuda:0", s, "main"] for at, s in enumerate([0, 0, 255, 0])]
    lines = [head, *calls, ["end", "finished", "a GPU"]]
    (tmp_path / "hooks.jsonl").write_text("\n".join(map(json.dumps, lines)))
    ingested(tmp_path / "hooks.jsonl")
    [found] = probes(open_snapshot(tmp_path / ".logscope"))
    summary, change, null = findings(found)
    assert summary == "4 hook calls in Net, on 2 streams and 1 thread."
    assert "changed 2 times; layers.2 is the first module on stream 0xff" in change
    assert null.startswith("3 calls ran on the null stream")
