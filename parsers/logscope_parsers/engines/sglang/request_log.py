"""The finished requests that SGLang prints under `--log-requests`, as Python objects or as JSON."""

import re
from typing import Any, NamedTuple

import msgspec

from logscope_parsers.deferred import re_compile
from logscope_parsers.formats import Samples
from logscope_parsers.reading.masking import MASK

NAME = "sglang finished request"
TRIGGER = r'Finish: obj=|"request\.finished"'
_STRING = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
# Strings are stepped over whole, since a prompt can quote a log line.
_PRINTED = re_compile(
    rf"""Finish:[ ]obj=(?P<request>(?:[^'"{{]++|{_STRING}|(?<!,[ ]out=)\{{)*+)
         \{{'text':[ ](?P<head>{_STRING})(?:[ ]\.\.\.[ ](?P<tail>{_STRING}))?""",
    re.VERBOSE,
)
_ID = re_compile(r"'meta_info': \{'id': '([^']*)'")
_FINISH = re_compile(r"'finish_reason': \{'type': '(\w+)'")
_TOKENS = re_compile(r"'completion_tokens': (\d+)")
_ESCAPE = re_compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)")
ABRIDGED_CHARS = 2048  # at the default level, a longer text loses its middle

SAMPLES: Samples = {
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


class FinishedRequest(NamedTuple):
    output: dict[str, Any]  # in the form that the /generate endpoint returns
    streamed: bool  # the text may be only the last chunk
    keeps_special_tokens: bool


def finished_request(message: str) -> FinishedRequest | None:
    return _from_json(message) if message.startswith("{") else _from_repr(message)


def _from_json(message: str) -> FinishedRequest | None:
    try:
        # Masking leaves a bare word where token ids were.
        event = msgspec.json.decode(message.replace(f": {MASK}", ": null"))
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    match event:
        case {"event": "request.finished", "out": {"text": str()} as output}:
            request = event["obj"] if isinstance(event.get("obj"), dict) else {}
            sampling = request.get("sampling_params")
            keeps = isinstance(sampling, dict) and sampling.get("skip_special_tokens") is False
            return FinishedRequest(dict(output), bool(request.get("stream")), keeps)
    return None


def _from_repr(message: str) -> FinishedRequest | None:
    found = _PRINTED.match(message)
    if not found or not (finish := _FINISH.search(message, found.end())):
        return None
    rid, tokens = (pattern.search(message, found.end()) for pattern in (_ID, _TOKENS))
    text = " ... ".join(map(_unescaped, filter(None, found.group("head", "tail"))))
    meta = {
        "id": rid and rid[1],
        "finish_reason": finish[1],
        "completion_tokens": tokens and tokens[1],
    }
    request = found["request"]
    keeps = "'skip_special_tokens': False" in request
    return FinishedRequest({"text": text, "meta_info": meta}, " stream=True" in request, keeps)


def _unescaped(literal: str) -> str:
    return _ESCAPE.sub(_character, literal[1:-1])


def _character(escape: re.Match[str]) -> str:
    if len(escape[1]) == 1:
        return {"n": "\n", "t": "\t", "r": "\r"}.get(escape[1], escape[1])
    code = int(escape[1][1:], 16)
    return "\ufffd" if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF else chr(code)
