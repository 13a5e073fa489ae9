"""Tables filled from the recordings of probes, and their rows as values."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from logscope_parsers.schemas.table import Column, Table, fact

FORMAT_KEY = "logscope_probe"  # in a recording's first line; its value names the probe
FORMAT_VERSION = 1
FINISHED = "finished"

RECORDINGS = fact(
    "probe_recordings",
    "recording of a probe",
    Column("probe", "text", "races, canary, hooks or scenario."),
    Column("subject", "text", "The script, cache, module or scenario that was watched."),
    Column("device", "text", "The GPU's name; null if none was used."),
    Column("ending", "text", "`finished`, or what stopped it; null if the recording is cut off."),
    Column("observations", "int64", "GPU operations, steps, hook calls or cached reads."),
    Column("streams", "int32", "Streams that did work, in a recording of races."),
    Column("graphs", "int32", "CUDA graphs captured, in a recording of races."),
    Column("unseen", "texts", "What ran, and could not be looked into."),
    public=False,
)


class Recording(NamedTuple):
    line_no: int = 1
    ts: datetime | None = None
    probe: str = ""
    subject: str = ""
    device: str | None = None
    ending: str | None = None
    observations: int = 0
    streams: int | None = None
    graphs: int | None = None
    unseen: Sequence[str] = ()


def _side(prefix: str, which: str) -> tuple[Column, ...]:
    return (
        Column(f"{prefix}_operation", "text", f"The operator or kernel that was launched {which}."),
        Column(f"{prefix}_source", "text", "Where, as `file:line`."),
        Column(f"{prefix}_stream", "text", "On which stream."),
        Column(f"{prefix}_writes", "bool", "Whether it writes the memory; else it reads."),
    )


RACES = fact(
    "races",
    "pair of source lines whose operations race",
    *_side("second", "later"),
    Column("first_line_no", "int64", "The earlier operation's line in the recording."),
    *_side("first", "earlier"),
    Column("address", "int64", "Where they first met."),
    Column("freed_at", "text", "Where the earlier one's tensor was freed, if that is the cause."),
    Column("remedy", "text", "wait, keep_alive or record_stream."),
    Column("captured", "bool", "Whether the race is inside a CUDA graph."),
    Column("certain", "bool", "False if they may touch different parts of one tensor."),
    Column("times", "int64", "How often it was seen."),
)


class Race(NamedTuple):
    line_no: int
    second_operation: str
    second_source: str
    second_stream: str
    second_writes: bool
    first_line_no: int
    first_operation: str
    first_source: str
    first_stream: str
    first_writes: bool
    address: int
    freed_at: str | None
    remedy: str
    captured: bool
    certain: bool
    times: int


CANARY_STEPS = fact(
    "canary_steps",
    "step that a page canary checked",
    Column("step", "int64", "The step's number."),
    Column("expected", "int64", "How many pages it was meant to write."),
    Column("changed", "int64", "How many changed."),
    Column("stray", "ints", "The pages that changed, and were not meant to."),
    Column("outside", "ints", "The pages that changed outside the legitimate range."),
)


class CanaryStep(NamedTuple):
    line_no: int
    step: int
    expected: int
    changed: int
    stray: list[int]
    outside: list[int]


HOOK_CALLS = fact(
    "hook_calls",
    "call of a module's forward hook",
    Column("module", "text", "The submodule's name."),
    Column("device", "text", "Where its output lies, such as `cuda:0`."),
    Column("stream", "int64", "The current stream's handle: 0 is the null stream. Null on a CPU."),
    Column("thread", "text", "The thread's name and id."),
    public=False,
)


class HookCall(NamedTuple):
    line_no: int
    module: str
    device: str
    stream: int | None
    thread: str


SCENARIOS = fact(
    "cache_scenarios",
    "scenario of `probe streams`",
    Column("scenario", "text", "How the cached output is consumed."),
    Column("reads", "int64", "Cached values that were compared with fresh ones."),
    Column("stale", "int64", "How many differed."),
    Column("forward_ms", "float", "The median time of a forward pass, with no profiler."),
    public=False,
)


class Scenario(NamedTuple):
    line_no: int
    scenario: str
    reads: int
    stale: int
    forward_ms: float


TABLES: tuple[Table, ...] = (RECORDINGS, RACES, CANARY_STEPS, HOOK_CALLS, SCENARIOS)
