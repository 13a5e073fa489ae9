from logscope.analyses.probes import canary_steps, probes
from logscope.demo import samples_folder
from logscope.render.probes import findings
from logscope.store.snapshot import open_snapshot


def test_incident_a_s_probes_reach_its_conclusions(ingested, tmp_path):
    store = ingested(*samples_folder().glob("incident-a/a-probe-*"))
    verdicts = [
        store.verify("no-races", run=run)[0] for run in ("a-probe-race", "a-probe-race-fixed")
    ]
    assert [verdict.verdict for verdict in verdicts] == ["FAIL", "PASS"]
    snapshot = open_snapshot(tmp_path / ".logscope")
    [canary] = probes(snapshot, ["a-probe-canary"])
    assert findings(canary)[0] == (
        "At step 3546, 32 pages changed where 2 were expected; 16 lay outside the legitimate range."
    )
    assert [row.step for row in canary_steps(snapshot, canary, most=3)] == [3545, 3546, 3547]
