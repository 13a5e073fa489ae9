"""The finished requests that SGLang prints under `--log-requests`, as Python objects or as JSON."""

import re

import polars as pl

from logscope_parsers.formats import Context, Samples
from logscope_parsers.frames import Output
from logscope_parsers.reading.masking import MASK
from logscope_parsers.responses import records, values
from logscope_parsers.responses.response import Response
from logscope_parsers.responses.storing import judged

_STRING = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
# Strings are stepped over whole, since a prompt can quote a log line.
_PRINTED = re.compile(
    rf"""Finish:[ ]obj=(?P<request>(?:[^'"{{]++|{_STRING}|(?<!,[ ]out=)\{{)*+)
         \{{'text':[ ](?P<head>{_STRING})(?:[ ]\.\.\.[ ](?P<tail>{_STRING}))?""",
    re.VERBOSE,
)
_ID = re.compile(r"'meta_info': \{'id': '([^']*)'")
_FINISH = re.compile(r"'finish_reason': \{'type': '(\w+)'")
_TOKENS = re.compile(r"'completion_tokens': (\d+)")
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)")
_ABRIDGED_CHARS = 2048  # at the default level, a longer text loses its middle


_SAMPLES: Samples = {
    "Finish: obj=GenerateReqInput(rid='r1', text=\"Say ', out={'text': 'no'\"), out={'text': "
    "'It\\'s\\nlate.', 'meta_info': {'id': 'r1', 'finish_reason': {'type': 'stop'}, "
    "'completion_tokens': 5}}": {"response_id": "r1", "text": "It's\nlate.", "corrupt": 0},
    "Finish: obj=GenerateReqInput(rid='r2'), out={'text': 'It', 'meta_info': {'id': 'r2', "
    "'finish_reason': {'type': 'length', 'length': 64}, 'completion_tokens': 64}}": {
        "detector": "silent_tokens"
    },
    '{"event": "request.finished", "rid": "r3", "obj": {}, "out": {"text": "a \ufffd b", '
    '"meta_info": {"id": "r3", "finish_reason": {"type": "stop"}, "completion_tokens": 3}}}': {
        "response_id": "r3",
        "detector": "garbled",
    },
}


class RequestLog:
    name = "sglang finished request"
    trigger = r'Finish: obj=|"request\.finished"'
    samples = _SAMPLES

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        read = list(map(_response, hits.get_column("message")))
        if responses := [response for response in read if response]:
            places = hits.filter(pl.Series([response is not None for response in read]))
            place = places.select("row", "source_id", "line_no", "item", "ts", "tag", "rank")
            yield "responses", judged(responses).with_columns(place.get_columns())


def _response(message: str) -> Response | None:
    request, out = _from_json(message) if message.startswith("{") else _from_repr(message)
    if type(out.get("text")) is not str:
        return None
    response = records.read(out, 0)[0]
    streamed = bool(request.get("stream"))  # its text may be only the last piece
    # Health checks, and the prefill side of a deployment, ask for one token.
    if (response.cut and (response.completion_tokens or 0) <= 1) or (
        streamed and not response.text
    ):
        return None
    if streamed or len(response.text) >= _ABRIDGED_CHARS or MASK in response.text:
        response.shown_tokens = None
    response.raw = (
        values.mapping(request.get("sampling_params")).get("skip_special_tokens") is False
    )
    return response


def _from_json(message: str) -> tuple[records.Record, records.Record]:
    # Masking leaves a bare word where token ids were.
    event = values.mapping(values.parsed(message.replace(f": {MASK}", ": null")))
    if event.get("event") != "request.finished":
        return {}, {}
    return values.mapping(event.get("obj")), values.mapping(event.get("out"))


def _from_repr(message: str) -> tuple[records.Record, records.Record]:
    found = _PRINTED.match(message)
    if not found or not (finish := _FINISH.search(message, found.end())):
        return {}, {}
    rid, tokens = (pattern.search(message, found.end()) for pattern in (_ID, _TOKENS))
    special = "'skip_special_tokens': False" not in found["request"]
    request = {
        "stream": " stream=True" in found["request"],
        "sampling_params": {"skip_special_tokens": special},
    }
    return request, {
        "text": " ... ".join(map(_unescaped, filter(None, found.group("head", "tail")))),
        "meta_info": {
            "id": rid and rid[1],
            "finish_reason": finish[1],
            "completion_tokens": tokens and tokens[1],
        },
    }


def _unescaped(literal: str) -> str:
    return _ESCAPE.sub(_character, literal[1:-1])


def _character(escape: re.Match[str]) -> str:
    if len(escape[1]) == 1:
        return {"n": "\n", "t": "\t", "r": "\r"}.get(escape[1], escape[1])
    code = int(escape[1][1:], 16)
    return "\ufffd" if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF else chr(code)


REQUEST_LOG = RequestLog()
