"""Writes synthetic hangs, for the samples and for tests: watchdog records and Flight Recorder dumps."""

import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path

from tools.samples.sglang import ServerLog

IN_GRAPH = (
    "0x7f4be1c2a4d7 (libcuda.so.1)",
    "cuEventSynchronize (libcuda.so.1)",
    "cudaEventSynchronize (libcudart.so.12)",
    "synchronize (torch/cuda/streams.py:231)",
    "process_batch_result_decode (scheduler_output_processor_mixin.py:377)",
    "process_batch_result (scheduler.py:2611)",
    "event_loop_overlap (scheduler.py:1318)",
)
START_NS = 1_767_607_200 * 10**9  # 2026-01-05 10:00:00 UTC


def serve(log: ServerLog, minutes: float, size: int = 32, every_s: float = 5) -> ServerLog:
    """Decode lines that span exactly so many minutes."""
    for line in range(round(minutes * 60 / every_s) + 1):
        log.wait(every_s if line else 0)
        decode(log, size)
    return log


def decode(log: ServerLog, size: int, queued: int = 0, step_s: float = 0.033) -> ServerLog:
    tokens = size * log.random.randrange(1900, 2300)
    return log.say(
        f"Decode batch, #running-req: {size}, #token: {tokens}, token usage: {tokens / 6e5:.2f}, "
        f"cuda graph: {not log.args['disable_cuda_graph']}, gen throughput (token/s): "
        f"{size / step_s * log.random.lognormvariate(0, 0.01):.2f}, #queue-req: {queued}"
    )


def time_out(
    log: ServerLog, ranks: Iterable[int], stack: Sequence[str] = IN_GRAPH, size: int = 32
) -> ServerLog:
    """What each of these ranks writes when its watchdog fires."""
    for rank in ranks:
        label, pid = f"TP{rank}", 4100 + rank
        log.say("Scheduler debug info:", label)
        log.lines.append(f"scheduler.cur_batch.batch_size()={size}")
        if stack:
            log.say(f"Pyspy dump for PID {pid} (py-spy dump --native --pid {pid}):", label)
            log.lines += [
                f"Process {pid}: sglang::scheduler_{label}",
                "Python v3.12.3 (python3)",
                "",
            ]
            log.lines += [f'Thread {pid} (active): "MainThread"', *(f"    {f}" for f in stack), ""]
        timeout = log.args["watchdog_timeout"]
        log.say(
            f"Scheduler watchdog timeout (self.watchdog_timeout={timeout}, self.soft=False)", label
        )
    return log


def fail_health(log: ServerLog, times: int, every_s: float = 60) -> ServerLog:
    beat = f"{log.now:%H:%M:%S}"
    for _ in range(times):
        asked = f"{log.wait(every_s - 20).now:%H:%M:%S}"
        log.wait(20).say(
            "Health check failed. Server couldn't get a response from detokenizer for last 20 "
            f"seconds. tic start time: {asked}. last_heartbeat time: {beat}",
            None,
        )
    return log


def entry(
    group: str, seq: int, done: bool = True, op: str = "all_reduce", **changes: object
) -> dict:
    """A Flight Recorder entry. `dump` gives it its record number and time."""
    p2p = op.startswith(("send", "recv"))
    return {
        "pg_id": int(group),
        "process_group": (group, "default_pg" if group == "0" else "tp"),
        "thread_name": "python3",
        "thread_id": "140000000000000",
        "collective_seq_id": 0 if p2p else seq,
        "p2p_seq_id": seq if p2p else 0,
        "op_id": seq,
        "profiling_name": f"nccl:{op}",
        "input_sizes": [[128, 4096]],
        "input_dtypes": ["BFloat16"],
        "output_sizes": [[128, 4096]],
        "output_dtypes": ["BFloat16"],
        "state": "completed" if done else "scheduled",
        "time_discovered_started_ns": None,
        "time_discovered_completed_ns": None,
        "retired": done,
        "timeout_ms": 600_000,
        "is_p2p": p2p,
    } | changes


def dump(
    entries: Sequence[dict], groups: dict[str, Sequence[int]], start_ns: int = START_NS
) -> dict:
    status = {}
    for name in groups:
        mine = [e for e in entries if e["process_group"][0] == name]
        status[name] = {
            "last_enqueued_collective": max((e["op_id"] for e in mine), default=-1),
            "last_started_collective": -1,
            "last_completed_collective": max(
                (e["op_id"] for e in mine if e["retired"]), default=-1
            ),
        }
    return {
        "version": "2.10",
        "pg_config": {n: {"name": n, "desc": "", "ranks": str(list(r))} for n, r in groups.items()},
        "pg_status": status,
        "entries": [
            e | {"record_id": at, "time_created_ns": start_ns + at * 10**6}
            for at, e in enumerate(entries)
        ],
    }


def write_dump(path: Path, value: object) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(value, protocol=2))
    return path
