"""One step as a file in Chrome's trace format, which Perfetto opens."""

import json
from collections.abc import Iterator
from typing import Any

from logscope.analyses.streams.step_view import HOST, StepView


def step_trace(view: StepView) -> str:
    """Times count from the step's start. `row` is each event's place in the original trace."""
    return json.dumps({"displayTimeUnit": "ms", "traceEvents": list(_events(view))})


def _events(view: StepView) -> Iterator[dict[str, Any]]:
    # Slices of one track must nest, so each host thread has its own.
    threads = dict.fromkeys(span.thread for span in view.spans if span.lane == HOST)
    hosts = {t: HOST if len(threads) == 1 else f"{HOST} thread {t}" for t in threads}
    names = dict.fromkeys([*(hosts.values() or [HOST]), *view.lanes[1:]])
    tracks = {name: {"pid": 1, "tid": tid} for tid, name in enumerate(names, 2)}
    title = f"{view.trace.run}: {view.step.name}"
    yield {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": title}}
    for name, track in tracks.items():
        yield {"ph": "M", "name": "thread_name", **track, "args": {"name": name}}
        yield {
            "ph": "M",
            "name": "thread_sort_index",
            **track,
            "args": {"sort_index": track["tid"]},
        }
    free: dict[str, float] = {}
    for span in view.spans:
        start, end = round(span.start_ms * 1000, 3), round(span.end_ms * 1000, 3)
        args = {"row": span.line_no} | ({"note": span.note} if span.note else {})
        if span.lane != HOST:  # a kernel may start before the one ahead of it ends
            start = min(end, max(start, free.get(span.lane, start)))
            free[span.lane] = max(end, free.get(span.lane, end))
        track = tracks[hosts[span.thread] if span.lane == HOST else span.lane]
        times = {"ts": start, "dur": round(end - start, 3)}
        yield {"ph": "X", "cat": span.kind, "name": span.name, **track, **times, "args": args}
    for wait in view.waits:
        yield {
            "ph": "i",
            "s": "t",
            "cat": "wait",
            "name": f"wait for {wait.on_lane or 'an event'}",
            **tracks.get(wait.lane, next(iter(tracks.values()))),
            "ts": round(wait.at_ms * 1000, 3),
            "args": {"row": wait.line_no},
        }
