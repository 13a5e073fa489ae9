"""Stack dumps as text: py-spy's, with or without native frames, and faulthandler's."""

from collections.abc import Iterator
from typing import ClassVar

import polars as pl

from logscope_parsers.deferred import re_compile
from logscope_parsers.formats import CARRIED, Context, Record, Samples, records
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.stacks.nearby import nearby
from logscope_parsers.stacks.threads import PYTHON_FILE, Frame, StackDump, Thread

_ANNOUNCED = re_compile(r"Pyspy dump for PID (?P<pid>[0-9]{1,9})\b")
_PROCESS = re_compile(r"Process (?P<pid>[0-9]{1,9}): (?P<title>.*)")
_SPY_THREAD = re_compile(
    r'Thread (?P<id>\w+) \((?P<state>idle|active|active\+gil|gil)\)(?:: "(?P<name>.*)")?$'
)
_FAULT_THREAD = re_compile(
    r"(?:(?P<current>Current thread|Stack)|Thread) (?:(?P<id>0x\w+) )?(?:\[(?P<name>.*)\] )?"
    r"\(most recent call first\):$"
)
_FAULT_FRAME = re_compile(r'\s*File "(?P<file>[^"]*)", line (?P<line>[0-9]{1,9}) in (?P<name>.+)')
_LOCATION = re_compile(r"(?P<file>[^\s()]+?|<[^<>]*>)(?::(?P<line>[0-9]{1,9}))?\)")
_FILLER = re_compile(r"$|Python v[0-9]|Parent Process [0-9]|\s{8}|\s+(?:<no Python|\.\.\.)")
_MOST_STRAYS = 5  # other unprefixed lines in a row, after which a dump has ended

_Writer = tuple[int, str, str]


class Dumps:
    name = "stack_dump"
    trigger = r"Thread [^ ]+ \((?:idle|active|gil)|\(most recent call first\):|Pyspy dump for"
    samples: ClassVar[Samples] = {
        "[2026-01-02 03:04:05 TP3] Pyspy dump for PID 41:\nProcess 41: sglang::scheduler_TP3\n"
        'Python v3.12.3 (/usr/bin/python3)\n\nThread 41 (active): "MainThread"\n'
        "    cuEventSynchronize (libcuda.so.1)\n    step (scheduler.py:70)": {
            "rank": "TP3",
            "line_no": 1,
            "pid": 41,
            "main": True,
            "function": "cuEventSynchronize",
            "native": True,
        },
        'Current thread 0x00007f01 (most recent call first):\n  File "/a.py", line 4 in f': {
            "format": "faulthandler",
            "state": "current",
            "function": "f",
            "line": 4,
        },
    }

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        # C++ backtraces have the words of the trigger too.
        hits = hits.filter(~pl.col("message").str.starts_with("Exception raised from"))
        if hits.is_empty():
            return iter(())
        reader = _Reader()
        for record in records(nearby(hits, context)):
            reader.read(record)
        return from_rows(reader.rows(), **CARRIED)


class _Reader:
    """Follows every writer's open dump at once, since their lines interleave."""

    def __init__(self) -> None:
        self._dumps: dict[int, StackDump] = {}
        self._open: dict[_Writer, StackDump] = {}
        self._strays: dict[_Writer, int] = {}
        self._announced: dict[tuple[int, str, int], StackDump] = {}
        self._torn: set[_Writer] = set()

    def rows(self) -> Iterator[Row]:
        torn = {id(self._open[writer]) for writer in self._torn if writer in self._open}
        for dump in self._dumps.values():
            yield from dump.rows()
            if id(dump) in torn or not any(thread.frames for thread in dump.threads):
                words = {"kind": "cut", "message": "this stack dump is cut off"}
                yield "problems", dump.place | words

    def read(self, record: Record) -> None:
        text, writer = (
            record.message,
            (record.piece, record.tag, record.process or record.rank or ""),
        )
        dump = self._open.get(writer)
        self._torn.discard(writer)
        if dump and dump.threads and (frame := read_frame(dump.format, record)):
            dump.threads[-1].frames.append(frame)
        elif found := _ANNOUNCED.match(text):
            dump = StackDump("pyspy", record.place(), int(found["pid"]))
            self._announced[record.piece, record.tag, int(found["pid"])] = dump
            self._dumps[id(dump)] = dump
        elif found := _PROCESS.match(text):
            self._process(writer, record, int(found["pid"]), found["title"])
        elif found := _SPY_THREAD.match(text):
            self._thread(
                writer, record, "pyspy", Thread(found["id"], found["name"], found["state"])
            )
        elif found := _FAULT_THREAD.match(text):
            state = "current" if found["current"] else None
            self._thread(writer, record, "faulthandler", Thread(found["id"], found["name"], state))
        elif not dump and record.copies and (frame := read_frame("pyspy", record)):
            # Ray has folded the other ranks' frames, and left no header.
            self._thread(writer, record, "pyspy", Thread(None, frames=[frame]))
        else:
            if dump and not _FILLER.match(text):
                self._stray(writer, record)
            return
        self._strays[writer] = 0

    def _process(self, writer: _Writer, record: Record, pid: int, title: str) -> None:
        dump = self._announced.pop((record.piece, record.tag, pid), None)
        self._open[writer] = dump = dump or StackDump("pyspy", record.place(), pid)
        dump.title = title[:300]

    def _thread(self, writer: _Writer, record: Record, format: str, thread: Thread) -> None:
        dump = self._open.get(writer)
        if not dump or dump.format != format or _begins_another(dump, thread):
            self._open[writer] = dump = StackDump(format, record.place())
        # Prose can look like a process line, so such a dump counts from its first thread.
        self._dumps[id(dump)] = dump
        dump.threads.append(thread)

    def _stray(self, writer: _Writer, record: Record) -> None:
        if record.message.startswith(" "):
            self._torn.add(writer)
        self._strays[writer] += 1
        ended = record.message.startswith(("Extension modules", "Fatal Python error", "Traceback"))
        if ended or self._strays[writer] > _MOST_STRAYS:
            del self._open[writer]


def _begins_another(dump: StackDump, thread: Thread) -> bool:
    """A thread is listed once, and a process has one main thread and one current one."""
    return any(
        other.id == thread.id
        or other.name == thread.name == "MainThread"
        or other.state == thread.state == "current"
        for other in dump.threads[:200]
    )


def read_frame(format: str, record: Record) -> Frame | None:
    text = record.message
    if format == "faulthandler":
        found = _FAULT_FRAME.match(text)
        return Frame(found["name"], found["file"], int(found["line"])) if found else None
    # A native name holds spaces and parentheses, so the location is what follows the last " (".
    function, _, rest = text.rpartition(" (")
    found = _LOCATION.fullmatch(rest[:1000])
    if not (found and function.strip()) or text.startswith(" " * 8):
        return None
    python = bool(PYTHON_FILE.search(found["file"]))
    # A paste can lose the indent, and then only a Python frame or a library is unmistakable.
    if not text[0].isspace() and (" " in function or not (python or ".so" in found["file"])):
        return None
    line = int(found["line"] or 0) or None
    return Frame(function.strip()[:1000], found["file"], line, not python, record.copies)


FORMAT = Dumps()
