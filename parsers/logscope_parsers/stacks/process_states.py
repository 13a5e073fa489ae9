"""The lines that `logscope record` and `collect` write themselves: a snapshot's `processes.txt`,
whose times are the server's own, and their notes."""

import json
from collections.abc import Iterator
from datetime import datetime

import regex

from logscope_parsers.engines.rows import mark
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import Kind
from logscope_parsers.formats import Context, LineFormat, Record
from logscope_parsers.frames import Row
from logscope_parsers.marks import LOAD_COMMAND, Mark
from logscope_parsers.stacks.threads import rank_in_title

_TIME = r"time=(?P<time>[0-9T:-]{19}) "


def _event(
    match: "regex.Match[str]", kind: Kind, message: str, **extra: object
) -> dict[str, object]:
    ts = datetime.fromisoformat(match["time"])
    return {"kind": kind.value, "ts": ts, "message": message, "extra": json.dumps(extra)}


def _snapshot(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    work, still_s, host = match["work"], match["still_s"], match["host"]
    yield "events", _event(match, Kind.SNAPSHOT, match[0], work=work, still_s=still_s, host=host)
    if code := match["exit_code"]:
        message = f"The server's process ended with exit code {code}"
        yield "events", _event(match, Kind.PROCESS_DIED, message, name="server", exit_code=code)


def _process(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    """Only the engine's own processes count. A helper program that has ended is no news."""
    title, state = match["title"], match["state"]
    is_rank = bool(phrase("rank_title").match(title))
    if (state == "stopped" and "python" in title) or is_rank or phrase("engine_title").match(title):
        extra = {"pid": match["pid"], "state": state, "is_rank": is_rank}
        event = _event(match, Kind.PROCESS_STATE, match[0], **extra)
        yield "events", event | {"rank": rank_in_title(title), "process": title}


def _note(name: str, opening: str, sample: str) -> LineFormat:
    """A note is for the reader. Its mark says what the file is, and so that it was not misread."""
    return LineFormat(
        name=name,
        trigger=opening,
        pattern=opening,
        build=lambda match, record, context: [mark(Mark.SURROUNDINGS, name)],
        samples={opening + sample: {"kind": "surroundings", "value": name}},
    )


def _not_taken(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    """Most such notes are about a snapshot. One about the log says that evidence is lost."""
    yield mark(Mark.SURROUNDINGS, "not_taken")
    if lost := match["lines"]:
        message = f"the recorder lost {lost.lower()}"
        yield "problems", {"kind": "dropped", "message": message, "extra": {"record": "lines"}}


FORMATS = (
    LineFormat(
        name="not_taken",
        trigger="# Not taken: ",
        pattern=r"# Not taken: (?:(?P<lines>[0-9]{1,15} bytes of the log|Some files or lines): )?",
        build=_not_taken,
        samples={
            "# Not taken: Stacks: py-spy is not installed.": {"value": "not_taken"},
            "# Not taken: 512 bytes of the log: they came too fast.": {"kind": "dropped"},
        },
    ),
    _note("server_command", "# The server's command: ", "python serve.py"),
    _note(LOAD_COMMAND, "# The load's command: ", "python client.py"),
    LineFormat(
        name="snapshot",
        trigger="logscope snapshot: ",
        pattern=rf"logscope snapshot: {_TIME}host=(?P<host>\S*) work=(?P<work>\w+)"
        r"(?: still_s=(?P<still_s>[0-9]{1,9}))?(?: exit_code=(?P<exit_code>-?[0-9]{1,3}))?",
        build=_snapshot,
        samples={
            "logscope snapshot: time=2026-01-02T03:04:05 host=gpu1 work=stalled still_s=31": {
                "kind": "snapshot",
                "ts": datetime(2026, 1, 2, 3, 4, 5),
            }
        },
    ),
    LineFormat(
        name="process_state",
        trigger="logscope process: ",
        pattern=rf"logscope process: {_TIME}pid=(?P<pid>[0-9]{{1,9}}) \S+ state=(?P<state>\w+) "
        r".{0,200}?title=(?P<title>\S{1,300})",
        build=_process,
        samples={
            "logscope process: time=2026-01-02T03:04:05 pid=11 parent=6 state=stopped cpu=0% "
            "wchan=do_signal_stop title=sglang::scheduler_DP1_TP3": {
                "kind": "process_state",
                "rank": "DP1 TP3",
            }
        },
    ),
)
