"""Reads the events of a Chrome trace in pieces, so that memory does not grow with the file."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.errors import BadInput

PIECE_CHARS = 1 << 17  # small enough to stay in the processor's cache
MAX_EVENT_CHARS = 32 << 20
OPENING = regex_compile(r'(?<!\\)"traceEvents"\s*+:\s*+\[|\A\s*+\[')
_BORDER = r'\}\s*+,\s*+(?=\{\s*+")'
_NEXT_BORDER, _LAST_BORDER = regex_compile(_BORDER), regex_compile(_BORDER, regex.REVERSE)
_BETWEEN = regex_compile(r"[\s,]*+")
# Kineto prints these as C does, for the bandwidth of a copy that took no time.
_NOT_A_NUMBER = regex_compile(r'": ?-?(?:inf|nan|NaN|Infinity)(?=\s*+[,}])')
_UNUSED = regex_compile(r'"cat":\s*"(?:cpu_op|python_function|cpu_instant_event|Operator)"')


class Args(
    msgspec.Struct,
    gc=False,
    frozen=True,
    rename={
        "record": "wait_on_cuda_event_record_corr_id",
        "operation": "Collective name",
        "process_group": "Process Group Name",
        "elements": "In msg nelems",
    },
):
    """The arguments that matter. Writers differ on their types, so each column is cast later."""

    correlation: Any = None
    device: Any = None
    stream: Any = None
    bytes: Any = None
    wait_on_stream: Any = None
    record: Any = None
    operation: Any = None
    process_group: Any = None
    elements: Any = None


class TraceEvent(msgspec.Struct, gc=False):
    """`args` is decoded only for the few events that are kept."""

    ph: str | None = None
    cat: str | None = None
    name: Any = None
    pid: Any = None
    tid: Any = None
    ts: float | None = None
    dur: float | None = None
    args: msgspec.Raw = msgspec.Raw(b"{}")


_EVENTS = msgspec.json.Decoder(list[TraceEvent], strict=False)
_ARGS = msgspec.json.Decoder(list[Args | None])
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def arguments(events: list[TraceEvent]) -> list[Args]:
    try:
        found = _ARGS.decode(b"[%b]" % b",".join([event.args for event in events]))
    except msgspec.DecodeError:
        if len(events) == 1:
            return [Args()]
        return [args for event in events for args in arguments([event])]
    return [args or Args() for args in found]


class EventReader:
    """`header` is the text ahead of the events; `pieces` gives them all, in file order."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._unread = 0  # characters held over, for want of their event's end
        self._pieces = self._joined(blocks)
        self._lost: list[int] = []
        self._count = 0
        self._closed = False
        text = ""
        while not (opening := OPENING.search(text)):
            if len(text) > MAX_EVENT_CHARS or (more := next(self._pieces, None)) is None:
                raise BadInput("it starts like a profiler trace, but has no list of traceEvents")
            text += more
            self._unread = len(text)
        self.header, self._first = text[: opening.start()], text[opening.end() :]

    def pieces(self) -> Iterator[list[TraceEvent]]:
        """Raises `BadInput` after the last whole event if any are missing."""
        rest = ""
        for text in chain([self._first], self._pieces):
            events, rest = self._decode(rest + text)
            self._count += len(events)
            self._unread = len(rest)
            yield events
            if self._closed:
                break
            if len(rest) > MAX_EVENT_CHARS:
                raise BadInput(f"event {self._count + 1:,} exceeds {MAX_EVENT_CHARS:,} characters")
        else:
            raise BadInput(f"the trace is cut off after {self._count:,} whole events")
        if any(OPENING.search("}" + text) for text in chain([rest], self._pieces)):
            raise BadInput("it holds several traces, and only the first was read")
        if self._lost:
            raise BadInput(
                f"{len(self._lost):,} of its events could not be read; "
                f"the first is event {self._lost[0]:,}"
            )

    def _joined(self, blocks: Iterator[str]) -> Iterator[str]:
        """Pieces, which double while an event is unfinished. What precedes damage is still given."""
        held, size = [], 0
        try:
            for block in blocks:
                held.append(block)
                if (size := size + len(block)) >= max(PIECE_CHARS, self._unread):
                    yield "".join(held)
                    held, size = [], 0
        except BadInput:
            yield "".join(held)
            raise
        yield "".join(held)

    def _decode(self, text: str) -> tuple[list[TraceEvent], str]:
        """The whole events at the start of the text, and what follows them."""
        text = text.lstrip(", \t\r\n")
        events: list[TraceEvent] = []
        if border := _LAST_BORDER.search(text):
            # A false border, in a string or a nested list, leaves invalid JSON.
            piece = f"[{text[: border.start() + 1]}]"
            if events := _strictly(piece) or _strictly(_NOT_A_NUMBER.sub('":null', piece)):
                text = text[border.end() :]
        return events, self._one_by_one(_NOT_A_NUMBER.sub('":null', text), events)

    def _one_by_one(self, text: str, events: list[TraceEvent]) -> str:
        """The slow way, for the end of the list and for damage. A bad event keeps its place."""
        at = 0
        while (at := _skip(text, at)) < len(text):
            if text[at] == "]":
                self._closed = True
                break
            event = None
            try:
                value, end = _LENIENT.raw_decode(text, at)
                event = next(iter(_strictly(json.dumps([value]))), None)
            except (ValueError, RecursionError) as error:
                border = _NEXT_BORDER.search(text, getattr(error, "pos", at))
                if not border or str(error).startswith("Unterminated"):
                    break
                end = border.end()
            if event is None and not _UNUSED.search(text, at, min(end, at + 200)):
                self._lost.append(self._count + len(events) + 1)
            events.append(event or TraceEvent())
            at = end
        return text[at:]


def _skip(text: str, at: int) -> int:
    found = _BETWEEN.match(text, at)
    return found.end() if found else at


def _strictly(piece: str) -> list[TraceEvent]:
    try:
        return _EVENTS.decode(piece)
    except (msgspec.DecodeError, RecursionError):
        return []
