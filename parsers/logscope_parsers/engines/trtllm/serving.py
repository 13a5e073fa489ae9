"""What TensorRT-LLM writes as it serves: a line for each step (`print_iter_log`), and events."""

from functools import partial

import polars as pl

from logscope_parsers.engines.rows import LEAD, event
from logscope_parsers.engines.steps import StepFormat, decimal, whole
from logscope_parsers.event_kinds import Kind

_event = partial(event, engine="trtllm")


def _value(key: str) -> pl.Expr:
    """Keys are often added and reordered. Something must follow, or the number may be cut."""
    return pl.col("message").str.extract(rf"{key}(?:'?:| =) ([0-9.]+)[,m}}]")


def _step(groups: pl.Expr) -> dict[str, pl.Expr]:
    iteration = whole(groups.struct.field("iteration"))
    prefills = pl.when(iteration.is_not_null()).then(whole(_value("num_ctx_requests")))
    return {
        "iteration": iteration,
        "prefills": prefills,
        "prefill_tokens": whole(_value("num_ctx_tokens")),
        "decodes": whole(_value("num_scheduled_requests")) - prefills,
        "decode_tokens": whole(_value("num_generation_tokens")),
        "step_ms": decimal(_value("host_step_time")),
        "token_usage": decimal(_value("kv_cache_util")),
        "rank": pl.coalesce("rank", "rank" + _value("global_rank")),
    }


FORMATS = (
    StepFormat(
        name="trtllm_iteration",
        engine="trtllm",
        trigger="host_step_time = ",
        pattern=LEAD + "iter = (?P<iteration>[0-9]+), ",
        read=_step,
        samples={
            "iter = 41, global_rank = 0, host_step_time = 12.5ms, num_scheduled_requests: 8, states "
            "= {'num_ctx_requests': 0, 'num_ctx_tokens': 0, 'num_generation_tokens': 8}": {
                "batch_size": 8,
                "cuda_graph": None,
                "throughput": 640.0,
                "rank": "rank0",
            },
            "iter = 2, num_scheduled_requests = 8, kv_cache_util = 0.25, host_step_time = N/A, states "
            "= {'num_ctx_requests': 3, 'num_ctx_tokens': 90, 'num_generation_tokens': 5}": {
                "batch_size": 3,
                "new_tokens": 90,
                "running": 5,
                "token_usage": 0.25,
            },
        },
    ),
    _event(
        "trtllm_hang",
        Kind.WATCHDOG,
        "Hang detected ",
        LEAD + r"Hang detected (?:after (?P<timeout_s>[0-9.]+) seconds|on rank (?P<rank>[0-9]+))",
        "Hang detected after 300 seconds.",
        "Hang detected on rank 3 in PyExecutor.",
    ),
    _event(
        "trtllm_hang_kill",
        Kind.ENGINE_DEAD,
        "HangDetector: ",
        LEAD + "HangDetector: (?:propagating hard-kill|self-SIGKILL)",
        "HangDetector: propagating hard-kill to all ranks via MPI_Abort.",
        "HangDetector: self-SIGKILL; relying on the launcher to propagate to peer ranks.",
    ),
    _event(
        "trtllm_executor_error",
        Kind.ERROR,
        "Encountered an error in |Error in event loop: |Failed to initialize executor",
        r"Encountered an error in \w+|Error in event loop: |Failed to initialize executor",
        "Encountered an error in forward function: CUDA out of memory.",
    ),
    _event(
        "trtllm_transfer_stuck",
        Kind.TRANSFER_FAILED,
        "Timed out waiting for context KV|block in the reuse tree",
        r"""[^'"]*?(?P<reason>Timed out waiting for context KV cache transfer"""
        r"|Couldn't find the requested block in the reuse tree)",
        "[TensorRT-LLM][WARNING] Timed out waiting for context KV cache transfer after 1000 ms.",
        "[TensorRT-LLM][ERROR] Couldn't find the requested block in the reuse tree",
    ),
    # Other engines use its kernels, and so print this too.
    event(
        "trtllm_native_error",
        Kind.ERROR,
        r"\[TensorRT-LLM\]\[ERROR\]",
        r"\[(?P<library>TensorRT-LLM)\]\[ERROR\]",
        "[TensorRT-LLM][ERROR] Assertion failed: Can't allocate new blocks.",
    ),
)
