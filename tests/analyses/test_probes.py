"""What is read back from the recordings of probes."""

import json

from logscope.analyses.probes import canary_steps, probed
from logscope.demo import samples_folder
from logscope.runs.catalog import catalog
from logscope.sentences.probes import findings
from logscope.store.snapshot import open_snapshot


def test_incident_a_s_probes_reach_its_conclusions(ingested, tmp_path, monkeypatch):
    monkeypatch.setattr("logscope.analyses.probes.MOST_CANARY_STEPS", 3)
    store = ingested(*samples_folder().glob("incident-a/a-probe-*"))
    verdicts = [
        store.verify("no-races", run=run)[0] for run in ("a-probe-race", "a-probe-race-fixed")
    ]
    assert [verdict.verdict for verdict in verdicts] == ["FAIL", "PASS"]
    snapshot = open_snapshot(tmp_path / ".logscope")
    [canary] = probed(snapshot, catalog(snapshot).arm("a-probe-canary"))
    assert findings(canary)[0] == (
        "At step 3546, 32 pages changed where 2 were expected; 16 lay outside the legitimate range."
    )
    assert [row.step for row in canary_steps(snapshot, canary)] == [3545, 3546, 3547]


def test_a_recording_shows_the_null_stream_and_each_change(ingested, tmp_path):
    head = {"logscope_probe": "hooks", "version": 1, "subject": "Net", "started": "2026-01-01"}
    calls = [["hook", f"layers.{at}", "cuda:0", s, "main"] for at, s in enumerate([0, 0, 255, 0])]
    lines = [head, *calls, ["end", "finished", "a GPU"]]
    (tmp_path / "hooks.jsonl").write_text("\n".join(map(json.dumps, lines)))
    ingested(tmp_path / "hooks.jsonl")
    snapshot = open_snapshot(tmp_path / ".logscope")
    [found] = probed(snapshot, *catalog(snapshot).each())
    summary, change, null = findings(found)
    assert summary == "4 hook calls in Net, on 2 streams and 1 thread."
    assert "changed 2 times; layers.2 is the first module on stream 0xff" in change
    assert null.startswith("3 calls ran on the null stream")
