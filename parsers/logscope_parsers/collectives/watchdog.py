"""PyTorch's process groups: their log prefix, the NCCL watchdog's messages and gloo's timeout."""

from datetime import datetime

import polars as pl

from logscope_parsers.engines.rows import ANY_LEAD
from logscope_parsers.event_kinds import Kind
from logscope_parsers.formats import Context, EventFormat, Prefix
from logscope_parsers.frames import Output
from logscope_parsers.schemas import NO_YEAR

_RANK = r"\[(?P<rank>rank[0-9]{1,6})\]:"
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}"
_PLACE = r"[A-Za-z0-9_./+-]+:[0-9]+\] "
_GROUP = (
    r"\[(?:PG (?:ID [0-9]+ PG GUID )?(?P<group>[^\s(\]]+) ?(?:\([^)]*\))? ?)?"
    r"Rank (?P<group_rank>[0-9]{1,6})\] +"
)
_PROGRESS = (
    r"[Ll]ast enqueued (?:NCCL )?work: (?P<enqueued>-?[0-9]+), "
    r"last completed (?:NCCL )?work: (?P<completed>-?[0-9]+)"
)


def _read(groups: pl.Expr) -> dict[str, pl.Expr]:
    """The month is not padded. The fraction comes from another clock, so it is dropped."""
    field = groups.struct.field
    stamp = pl.lit(str(NO_YEAR)) + field("day").str.zfill(4) + field("time")
    ts = stamp.str.to_datetime("%Y%m%d%H:%M:%S", time_unit="us", strict=False)
    return {"ts": ts, "rank": field("rank")}


PREFIXES = (
    Prefix(
        name="torch",
        pattern=rf"(?:{_RANK})?\[[IWEF](?:(?P<day>[0-9]{{3,4}}) (?P<time>{_CLOCK})\.[0-9]+)? {_PLACE}",
        glued=rf"\[rank[0-9]+\]:\[[IWEF](?:[0-9]{{3,4}} {_CLOCK}\.[0-9]+)? {_PLACE}",
        read=_read,
        samples={
            "[rank3]:[E304 05:06:07.985814210 ProcessGroupNCCL.cpp:689] ": {
                "rank": "rank3",
                "ts": datetime(NO_YEAR, 3, 4, 5, 6, 7),
            },
            "[W1112 05:06:07.1 socket.cpp:7] ": {"ts": datetime(NO_YEAR, 11, 12, 5, 6, 7)},
            "[rank14]:[E ProcessGroupNCCL.cpp:563] ": {"rank": "rank14", "ts": None},
        },
    ),
    Prefix(
        name="torch_rank",
        pattern=_RANK + " ?",
        read=lambda groups: {"rank": groups.struct.field("rank")},
        samples={"[rank3]: ": {"rank": "rank3"}},
    ),
)


class _Timeout(EventFormat):
    """A rank quotes its timeout twice more as it dies. A quotation counts only if it is alone."""

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        for table, frame in super().parse(hits, context):
            original = pl.col("message").str.starts_with("[Rank ")
            first = pl.struct("source_id", "tag", "extra").is_first_distinct()
            yield table, frame.filter(original | first)


_WORK = (
    "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=41, OpType=ALLREDUCE, "
    "NumelIn=8, NumelOut=8, Timeout(ms)=60000) ran for 60012 milliseconds before timing out."
)

FORMATS = (
    _Timeout(
        name="torch_timeout",
        kind=Kind.COLLECTIVE_TIMEOUT.value,
        trigger="caught collective operation timeout",
        pattern=ANY_LEAD
        + r"\[Rank (?P<group_rank>[0-9]{1,6})\] Watchdog caught collective operation "
        r"timeout: WorkNCCL\((?:SeqNum=(?P<seq>[0-9]+), )?(?:OpType=(?P<op>\w+))?"
        r"(?:, NumelIn=(?P<numel_in>[0-9]+), NumelOut=(?P<numel_out>[0-9]+))?"
        r"(?:.*?Timeout\(ms\)=(?P<timeout_ms>[0-9]+)\) ran for (?P<ran_ms>[0-9]+))?",
        samples={
            f"[rank5]:[E304 05:06:07.1 ProcessGroupNCCL.cpp:689] {_WORK}": {
                "rank": "rank5",
                "extra": '{"group_rank":"1","seq":"41","op":"ALLREDUCE","numel_in":"8",'
                '"numel_out":"8","timeout_ms":"60000","ran_ms":"60012"}',
            },
            f"  what():  [PG 0 Rank 1] Process group watchdog thread terminated: {_WORK}": {
                "kind": "collective_timeout"
            },
        },
    ),
    EventFormat(
        name="gloo_timeout",
        kind=Kind.COLLECTIVE_TIMEOUT.value,
        trigger="Timed out waiting ",
        pattern=ANY_LEAD
        + r"gloo\S*\] Timed out waiting (?P<timeout_ms>[0-9]+)ms for (?:send|recv) ",
        samples={
            "RuntimeError: [../gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 1800ms "
            "for recv operation to complete": {"extra": '{"timeout_ms":"1800"}'}
        },
    ),
    EventFormat(
        name="torch_status",
        kind=Kind.COLLECTIVE_STATUS.value,
        trigger="last completed ",
        pattern=_GROUP + r"(?:Timeout at NCCL work|.*detected by watchdog at work[a-z ]*): "
        r"(?P<seq>[0-9]+),? (?:PG status: )?" + _PROGRESS,
        samples={
            "[PG 0 (default_pg) Rank 1] Timeout at NCCL work: 41, last enqueued NCCL work: 42, "
            "last completed NCCL work: 40.": {
                "extra": '{"group":"0","group_rank":"1","seq":"41","enqueued":"42","completed":"40"}'
            },
            "[PG ID 2 PG GUID 7(tp) Rank 0]  failure detected by watchdog at work sequence id: 1 "
            "PG status: last enqueued work: 1, last completed work: -1": {
                "extra": '{"group":"7","group_rank":"0","seq":"1","enqueued":"1","completed":"-1"}'
            },
        },
    ),
    EventFormat(
        name="torch_dump_signal",
        kind=Kind.DUMP_SIGNAL.value,
        trigger="dump signal",
        pattern=_GROUP + r"(?:Observed flight recorder|Received a) dump signal"
        rf"(?:.*? from +rank (?P<from_rank>[0-9]+))?(?:.*?{_PROGRESS})?",
        samples={
            "[PG ID 0 PG GUID 0(default_pg) Rank 2] Received a dump signal due to a collective "
            "timeout from  rank 1 and we will try to dump. Last enqueued NCCL work: 40, "
            "last completed NCCL work: 40.": {
                "extra": '{"group":"0","group_rank":"2","from_rank":"1","enqueued":"40",'
                '"completed":"40"}'
            },
        },
    ),
    EventFormat(
        name="torch_watchdog_stuck",
        kind=Kind.WATCHDOG_STUCK.value,
        trigger="watchdog got stuck|Could not acquire GIL",
        pattern=rf"(?:{_GROUP})*(?:ProcessGroupNCCL's watchdog got stuck for "
        r"(?P<timeout_s>[0-9]+) seconds|Could not acquire GIL within)",
        samples={
            "[PG 0 Rank 2] ProcessGroupNCCL's watchdog got stuck for 480 seconds without": {
                "kind": "watchdog_stuck"
            },
            "Could not acquire GIL within 300 ms on exit, possible GIL induced hang": {
                "kind": "watchdog_stuck"
            },
        },
    ),
    EventFormat(
        name="torch_collective_error",
        kind=Kind.COLLECTIVE_ERROR.value,
        trigger="following async exception|thread terminated with exception",
        # What follows the colon is not `[Rank`, which would begin a timeout.
        pattern=_GROUP + r"(?:Collective WorkNCCL\(.*\) raised the following async exception: "
        r"|(?:Process group|NCCL) watchdog thread terminated with exception: [^\[])",
        samples={
            "[PG 0 Rank 1] Process group watchdog thread terminated with exception: CUDA error: "
            "an illegal memory access was encountered": {"kind": "collective_error"},
            "[Rank 1] Collective WorkNCCL(SeqNum=4) raised the following async exception: NCCL "
            "error: remote process exited": {"kind": "collective_error"},
        },
    ),
)
