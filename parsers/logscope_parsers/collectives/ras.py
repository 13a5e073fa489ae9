"""Reports of NCCL's RAS client, as text and as JSON.

Each finding is an event. In its `extra`, `ranks` are those that the report singles out as missing,
failed or behind. They count within the communicator, and are global only if `whole_job` is true.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.engines.rows import settings
from logscope_parsers.errors import BadInput
from logscope_parsers.event_kinds import Kind
from logscope_parsers.formats import MAX_MESSAGE_CHARS, Context, DocumentFormat, LineFormat, Record
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.masking import mask

MAX_CHARS = 256 << 20
_REACH = 2000  # lines of one report
_MEMBER = regex_compile(r"Rank (?P<rank>[0-9]{1,6}) .*managed by process (?P<pid>[0-9]{1,9}) ")
_LAUNCHED = regex_compile(
    r"(?:(?P<size>[0-9]{1,6}) ranks have|Rank [0-9]+ has) "
    r"(?:launched up to operation (?P<count>[0-9]{1,18})|not launched)"
)
_TABLE_ROW = regex_compile(r" *0 +(?P<comms>[0-9]+)(?: +[0-9-]+){4} +[A-Z,]+ +[A-Z,]+ *")


class _Level(NamedTuple):
    """Ranks that have launched equally many operations. Only a few are ever listed."""

    launched: int
    size: int
    listed: list[int]


def _event(message: str, **extra: object) -> Row:
    text = mask(message)[:MAX_MESSAGE_CHARS]
    return "events", {"kind": Kind.RAS.value, "message": text, "extra": extra}


def _behind(levels: list[_Level]) -> dict[str, Any]:
    """The ranks that the rest wait for: the furthest behind, unless they are the most."""
    last = min(levels)
    few = 2 * last.size <= sum(level.size for level in levels)
    return {"ranks": last.listed if few else [], "launched": last.launched}


def _levels(lines: Iterable[str]) -> list[_Level]:
    levels: list[_Level] = []
    for line in lines:
        if launched := _LAUNCHED.match(line):
            levels.append(_Level(int(launched["count"] or 0), int(launched["size"] or 1), []))
        if levels and (member := _MEMBER.match(line)):
            levels[-1].listed.append(int(member["rank"]))
    return levels


def _communicator(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    following = (other.message.strip() for other in context.following(record, _REACH))
    lines = list(
        takewhile(lambda line: line.startswith(("Rank", "Comm", "Miss", *"123456789")), following)
    )
    # Groups are sorted by size, so only a lone communicator of the first can span the job.
    rows = (_TABLE_ROW.fullmatch(other.message) for other in context.preceding(record, _REACH))
    whole_job = match["group"] == "0" and next(filter(None, rows), {"comms": "1"})["comms"] == "1"
    listed = [int(member["rank"]) for line in lines if (member := _MEMBER.match(line))]
    found = {"ranks": listed if match["status"] != "MISMATCH" else []}
    # One block for each kind of operation may follow; the first tells who is behind.
    first_block = takewhile(lambda line: not line.startswith("Comm"), lines[1:])
    if levels := _levels(first_block):
        found = _behind(levels)
    yield _event(
        "; ".join([match[0].strip(), *lines]),
        status=match["status"],
        comm=match["comm"],
        whole_job=whole_job,
        **found,
    )


def _process(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    earlier = (other.message.strip() for other in context.preceding(record, _REACH))
    status = next((line for line in earlier if line in ("DEAD", "INCOMPLETE", "TIMEOUT")), None)
    if status:
        message = f"{status}: {record.message.strip()}"
        yield _event(message, status=status, pid=int(match["pid"]), node=match["node"])


FORMATS = (
    LineFormat(
        name="ras_communicator",
        trigger=r"\) (?:MISMATCH|INCOMPLETE|ERROR)",
        pattern=r" *#(?P<group>[0-9]+)-[0-9]+ \((?P<comm>[0-9a-f]+)\) "
        r"(?P<status>MISMATCH|INCOMPLETE|ERROR)",
        build=_communicator,
        samples={
            "#0-0 (ab12) MISMATCH\n  Communicator ranks have different AllGather operation counts\n"
            "  3 ranks have launched up to operation 9\n"
            "  Rank 2 has launched up to operation 8 -- GPU 2 managed by process 71 on node b": {
                "extra": '{"status":"MISMATCH","comm":"ab12","whole_job":true,"ranks":[2],'
                '"launched":8}'
            },
            "#1-3 (ab12) INCOMPLETE\n  Missing communicator data from 1 rank\n"
            "  Rank 1 -- GPU 5 managed by process 71 on node b": {
                "extra": '{"status":"INCOMPLETE","comm":"ab12","whole_job":false,"ranks":[1]}'
            },
        },
    ),
    LineFormat(
        name="ras_process",
        trigger=" managing GPU",
        pattern=r" *Process (?P<pid>[0-9]{1,9}) on node (?P<node>\S+) managing GPU",
        build=_process,
        samples={
            "DEAD\n  2 job processes are considered dead\n  Process 71 on node b managing GPU 2": {
                "extra": '{"status":"DEAD","pid":71,"node":"b"}'
            }
        },
    ),
)


class _RankStatus(msgspec.Struct):
    async_error: int = 0


class _Rank(msgspec.Struct):
    rank: int
    status: _RankStatus = msgspec.field(default_factory=_RankStatus)
    collective_counts: dict[str, int] = {}


class _Communicator(msgspec.Struct):
    hash: str
    size: int
    ranks: list[_Rank] = []
    missing_ranks: list[_Rank] = []


class _Report(msgspec.Struct):
    communicators: list[_Communicator]
    nccl_version: str | None = None


def _findings(comm: _Communicator) -> Iterator[tuple[str, str, dict[str, Any]]]:
    if missing := [member.rank for member in comm.missing_ranks]:
        yield "INCOMPLETE", f"no answer from ranks {missing}", {"ranks": missing}
    if failed := [member.rank for member in comm.ranks if member.status.async_error]:
        yield "ERROR", f"an asynchronous error on ranks {failed}", {"ranks": failed}
    for op in sorted({op for member in comm.ranks for op in member.collective_counts}):
        by_count: dict[int, list[int]] = {}
        for member in comm.ranks:
            by_count.setdefault(member.collective_counts.get(op, 0), []).append(member.rank)
        if len(by_count) > 1:
            levels = [_Level(count, len(ranks), ranks) for count, ranks in by_count.items()]
            words = f"{op} counts run from {min(by_count)} to {max(by_count)}"
            yield "MISMATCH", words, _behind(levels)
            return


def _parse(document: Document) -> Output:
    # 2.28.7 and 2.28.9 leave out this comma when a rank is missing.
    text = regex.sub(r'("nvml_dev": *[0-9]+)(\s*"status")', r"\1,\2", document.text(MAX_CHARS))
    try:
        report = msgspec.json.decode(text, type=_Report, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise BadInput(f"it is not a whole RAS report ({error})") from None
    largest = max((comm.size for comm in report.communicators), default=0)
    rows = (
        list(settings({"nccl_version": report.nccl_version}, "log")) if report.nccl_version else []
    )
    for number, comm in enumerate(report.communicators, 1):
        name, whole_job = mask(comm.hash.removeprefix("0x")), comm.size == largest
        for status, words, found in _findings(comm):
            message = f"({name}) {status}: {words}"
            table, row = _event(message, status=status, comm=name, whole_job=whole_job, **found)
            rows.append((table, row | {"line_no": number}))
    return from_rows(rows)


def _recognise(document: Document) -> bool:
    head = document.head_text
    return head.lstrip().startswith("{") and '"communicators_count"' in head[:2000]


JSON = DocumentFormat("ras-json", "dump", _recognise, _parse)
