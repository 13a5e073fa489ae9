"""PyTorch's Flight Recorder: one dump for each rank, as a pickle or as JSON."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

import msgspec
import regex

from logscope_parsers.collectives import pickles
from logscope_parsers.collectives.dump import RecorderDump, tables
from logscope_parsers.deferred import regex_compile
from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.frames import Output
from logscope_parsers.ranks import flight_recorder_rank
from logscope_parsers.reading.document import Document

MAX_BYTES = 256 << 20  # 2,000 entries with their frames take a few MB
MAX_TENSORS = 2_000_000
_PER_TENSOR = ("input_sizes", "input_dtypes")
_PICKLE = regex_compile(rb"\x80[\x02-\x05]|c[\w.]+\n[\w.]+\n(?:p0\n)?\(")
_JSON_KEY = regex_compile(r'"(?:pg_config|pg_status|collective_seq_id|profiling_name)"\s*:')
_JSON_START = regex_compile(
    r'\s*\{\s*"(?:comm_lib_version|entries|nccl_comm_state|nccl_version|pg_config|pg_status|version)"'
)


def _rank(document: Document) -> int:
    rank = flight_recorder_rank(document.name, PurePosixPath(document.path).parent.name)
    if rank is None:
        raise BadInput("a Flight Recorder dump has its rank only in its name: end that with _RANK")
    return rank


@contextmanager
def _gc_paused() -> Iterator[None]:
    """A dump is many small containers with no cycles: collecting would double its cost."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _typed(value: object) -> RecorderDump:
    if isinstance(value, list):  # the earliest form
        value = {"entries": value}
    if not isinstance(value, dict) or not value.keys() & {"entries", "pg_config", "pg_status"}:
        raise BadInput("it is a pickle, but no Flight Recorder dump")
    with suppress(TypeError, AttributeError):  # what is malformed is refused below
        entries = value.get("entries", ())
        lists = [entry.get(key, ()) for key in _PER_TENSOR for entry in entries]
        # A pickle can repeat one huge value at no cost.
        if sum(map(len, lists)) > len(_PER_TENSOR) * MAX_TENSORS:
            raise BadInput(f"its entries list more than the {MAX_TENSORS:,} tensors allowed")
    try:
        return msgspec.convert(value, RecorderDump, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"it is no valid Flight Recorder dump ({error})") from None


def _salvaged(fragments: list[object]) -> RecorderDump:
    """The keys and whole entries that precede the damage."""
    keys = {
        key: value
        for key, value in pairwise(fragments)
        if key in ("pg_config", "pg_status") and isinstance(value, dict)
    }
    listed = (item for part in fragments for item in (part if isinstance(part, list) else [part]))
    entries = [item for item in listed if isinstance(item, dict) and "profiling_name" in item]
    return _typed(keys | {"entries": entries})


def _with_cut(document: Document, dump: RecorderDump, cut: BadInput | None) -> Output:
    if dump.entries or dump.pg_config or not cut:
        yield from tables(dump, _rank(document))
    if cut:
        raise cut


def _parse_pickle(document: Document) -> Output:
    with document.open() as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(f"it is larger than the {MAX_BYTES >> 20} MiB allowed for a dump")
    try:
        with _gc_paused():
            frames = list(_with_cut(document, _typed(pickles.load(data)), None))
    except pickles.DamagedPickle as cut:
        return _with_cut(document, _salvaged(pickles.fragments(data)), cut)
    return iter(frames)


def _json_fragments(text: str) -> Iterator[Any]:
    """The whole entries of a cut dump."""
    decoder, gap = json.JSONDecoder(), regex.compile(r"[\s,]*")
    if start := regex.search(r'"entries"\s*:\s*\[\s*', text):
        at = start.end()
        with suppress(ValueError, RecursionError):
            while True:
                entry, at = decoder.raw_decode(text, at)
                yield entry
                at += len(gap.findall(text, at, at + 200)[0])


def _parse_json(document: Document) -> Output:
    text = document.text(MAX_BYTES)
    try:
        return _with_cut(document, msgspec.json.decode(text, type=RecorderDump, strict=False), None)
    except msgspec.ValidationError as error:
        raise BadInput(f"it is no valid Flight Recorder dump ({error})") from None
    except (msgspec.DecodeError, RecursionError) as error:
        cut = BadInput(f"the JSON is cut short or damaged ({error})")
        return _with_cut(document, _salvaged(list(_json_fragments(text))), cut)


def _is_pickle(document: Document) -> bool:
    return bool(_PICKLE.match(document.head))


def _is_json(document: Document) -> bool:
    return bool(_JSON_START.match(document.head_text) and _JSON_KEY.search(document.head_text))


PICKLE = DocumentFormat("flight-recorder", "dump", _is_pickle, _parse_pickle)
JSON = DocumentFormat("flight-recorder-json", "dump", _is_json, _parse_json)
