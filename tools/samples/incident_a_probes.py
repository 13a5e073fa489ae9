"""Incident A's page canary. The race's recordings beside it are real, and are not written here."""

import json
from pathlib import Path
from random import Random

LEGITIMATE = 4096
STRAY_AT = {3546: range(4082, 4112), 3571: range(4090, 4100)}


def write(root: Path) -> None:
    folder = root / "incident-a" / "a-probe-canary"
    folder.mkdir(parents=True, exist_ok=True)
    random = Random(0)
    head = {"version": 1, "subject": "the index cache", "started": "2026-09-28T14:00:00+00:00"}
    lines: list[object] = [{"logscope_probe": "canary"} | head]
    for step in range(3400, 3600):
        stray = list(STRAY_AT.get(step, ()))
        expected = 2 if stray else random.randint(1, 4)
        outside = [page for page in stray if page >= LEGITIMATE]
        lines.append(["step", step, expected, expected + len(stray), stray, outside])
    lines.append(["end", "finished", None])
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    (folder / "canary.jsonl").write_text(text)
    (folder / "run.toml").write_text(
        "# Synthetic.\n\n[config]\nSGLANG_OPT_USE_MULTI_STREAM_OVERLAP = 1\n"
    )
