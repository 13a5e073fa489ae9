"""Tables filled from GPU traces.

`line_no` is the event's place in Kineto's `traceEvents`, from 1, or the rowid in Nsight's table.
"""

from enum import StrEnum

from logscope_parsers.schemas.table import Column, Table, fact


class Call(StrEnum):
    """What a host call does, in the same words for CUDA's runtime, its driver and HIP."""

    LAUNCH = "launch"
    GRAPH_LAUNCH = "graph_launch"
    COPY = "copy"  # or fill; the call need not wait for it
    BLOCKING_COPY = "blocking_copy"
    DEVICE_SYNC = "device_sync"
    STREAM_SYNC = "stream_sync"
    EVENT_SYNC = "event_sync"
    EVENT_QUERY = "event_query"
    STREAM_QUERY = "stream_query"
    EVENT_RECORD = "event_record"
    STREAM_WAIT = "stream_wait"


_PID = Column("pid", "int64", "The traced process; a Kineto trace numbers its own from 0.")
_TIMES = (
    Column("start_ns", "int64", "When it began, in nanoseconds of Unix time if the trace says."),
    Column("end_ns", "int64", "When it ended."),
)
_CORRELATION = Column("correlation", "int64", "Ties a host call to its work, within a process.")
_STREAM = (Column("device", "int32", "The GPU."), Column("stream", "int64", "The stream's id."))
_ON_GPU = (_PID, *_STREAM, *_TIMES, _CORRELATION)
_ON_HOST = (_PID, Column("thread", "int64", "The host thread."), *_TIMES)
_KERNEL = Column("name", "text", "The kernel's name, cut to 200 characters.")

TRACES = fact(
    "traces",
    "process in a GPU trace",
    _PID,
    *_TIMES,
    Column("profiler", "text", "kineto or nsight."),
    Column("gpu_rows", "int64", "Its kernels, copies and graph runs. 0 is no evidence, not idle."),
    Column("launches", "int64", "Its host calls that issue GPU work."),
    Column("names_streams", "bool", "Whether syncs and waits come with their stream."),
    Column("names_events", "bool", "Whether waits come with the stream that they wait for."),
    Column("graph_level", "bool", "Whether replays were recorded whole, without their kernels."),
    Column("longest_ns", "int64", "Its longest host call or GPU work."),
    Column("own_sync", "int64", "The correlation of the device sync that the profiler made."),
    Column("null_streams", "ints", "The legacy default streams, where the trace says."),
    Column("blocking_streams", "ints", "The streams that are implicitly ordered with those."),
    public=False,
)

KERNELS = fact("kernels", "kernel that ran on a GPU", *_ON_GPU, _KERNEL)

COPIES = fact(
    "copies",
    "copy or fill that ran on a GPU",
    *_ON_GPU,
    Column("direction", "text", "HtoD, DtoH, DtoD, PtoP, HtoH or fill."),
    Column("host_memory", "text", "pinned or pageable; null if unknown, or if none takes part."),
    Column("bytes", "int64", "Its size."),
)

GRAPH_RUNS = fact(
    "graph_runs", "replay in a graph-level trace, which omits its kernels", *_ON_GPU, public=False
)

GPU_COLLECTIVES = fact(
    "gpu_collectives",
    "kernel that communicates between ranks; it is in `kernels` too",
    *_ON_GPU,
    _KERNEL,
    Column("operation", "text", "As PyTorch names it; null in a replay and in Nsight."),
    Column("process_group", "text", "The group's name, likewise."),
    Column("elements", "int64", "Elements sent, likewise."),
    public=False,
)

CUDA_CALLS = fact(
    "cuda_calls",
    "host call of the CUDA or HIP runtime or driver",
    *_ON_HOST,
    _CORRELATION,
    Column("name", "text", "The function, less its version suffix."),
    Column("kind", "text", f"{', '.join(Call)}; null for any other call."),
    Column("result", "int32", "What it returned; Nsight only."),
)

CALL_TARGETS = fact(
    "call_targets",
    "sync, wait or event record whose stream or event the trace names",
    _PID,
    _CORRELATION,
    *_STREAM,
    Column("event", "int64", "Equal for an event's record and for the calls that wait on it."),
    public=False,
)

_RANGE = (*_ON_HOST, Column("name", "text", "Its label."))
RANGES = fact("ranges", "NVTX or `record_function` range on a host thread", *_RANGE)

STEPS = fact(
    "steps",
    "range that is one step of the engine or program",
    *_RANGE,
    Column("family", "text", "How it is named. Only steps of one family are comparable."),
    Column("mode", "text", "decode, prefill or mixed, where the name says; else its own word."),
    Column("batch_size", "int32", "Requests in the step, where the name says."),
    Column("cuda_graph", "bool", "Whether it launched a graph; null if it shows no launch."),
)

TABLES: tuple[Table, ...] = (
    TRACES,
    KERNELS,
    COPIES,
    GRAPH_RUNS,
    GPU_COLLECTIVES,
    CUDA_CALLS,
    CALL_TARGETS,
    RANGES,
    STEPS,
)
