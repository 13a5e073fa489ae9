"""tool_json and tool_schema: a tool call that no client could carry out."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from logscope_parsers.responses.detectors.damage import Batch, Damage, Detector, Passage
from logscope_parsers.responses.response import TOOL_CALLS, ToolCall
from logscope_parsers.responses.values import mapping

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_MOST_DEPTH = 16


class _Call(NamedTuple):
    passage: Passage
    name: str
    arguments: Any  # parsed, or else the error
    schemas: dict[str, Any]  # of the request's tools, by name


@lru_cache(maxsize=1)
def _calls(batch: Batch) -> list[_Call]:
    return [
        _Call(Passage(at, TOOL_CALLS, call.arguments), call.name, _parsed(call), schemas)
        for at, response in enumerate(batch.responses)
        if response.calls and not response.error
        for schemas in [_schemas(response.tools)]
        for call in response.calls
    ]


def _parsed(call: ToolCall) -> Any:
    try:
        return json.loads(call.arguments.strip() and call.arguments or "{}")
    except (ValueError, RecursionError) as error:
        return error


def _schemas(tools: object) -> dict[str, Any]:
    functions = (
        mapping(mapping(tool).get("function") or tool)
        for tool in (tools if type(tools) is list else ())
    )
    return {
        function["name"]: function.get("parameters") or function.get("input_schema")
        for function in functions
        if type(function.get("name")) is str
    }


def _is_cut_short(batch: Batch, call: _Call) -> bool:
    """Whether the token limit ended arguments that were in order so far."""
    if not batch.is_cut(call.passage):
        return False
    try:
        msgspec.json.decode(call.passage.text)
    except (msgspec.DecodeError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def _not_json(batch: Batch) -> Iterator[Damage]:
    for call in _calls(batch):
        if isinstance(error := call.arguments, Exception) and not _is_cut_short(batch, call):
            reason = f"the arguments of {call.name[:60]} are not JSON"
            yield call.passage.damage(reason, getattr(error, "pos", 0))


def _against_schema(batch: Batch) -> Iterator[Damage]:
    for call in _calls(batch):
        if isinstance(call.arguments, Exception) or _is_cut_short(batch, call):
            continue
        if call.schemas and call.name not in call.schemas:
            yield call.passage.damage(f"no tool is called {call.name[:60]!r}")
        elif type(call.arguments) is not dict:
            yield call.passage.damage(f"the arguments of {call.name[:60]} are not an object")
        else:
            yield from _faults(call, fatal=True)


def wrong_types(batch: Batch) -> Iterator[Damage]:
    """Healthy models give a string for a list now and then, so this is only remarked on."""
    for call in _calls(batch):
        yield from _faults(call, fatal=False)


def _faults(call: _Call, fatal: bool) -> Iterator[Damage]:
    if type(call.arguments) is dict and (schema := call.schemas.get(call.name)):
        for is_fatal, key, fault in _check(call.arguments, mapping(schema), "", 0):
            if is_fatal == fatal:
                start = max(0, call.passage.text.find(f'"{key}"'))
                yield call.passage.damage(f"{call.name[:60]}: {key[:60]!r} {fault}", start)
                return


def _check(
    value: Any, schema: dict[str, Any], key: str, depth: int
) -> Iterator[tuple[bool, str, str]]:
    """Each breach of the schema: whether it is fatal, the key, and what is wrong with it."""
    kind = schema.get("type")
    if (
        type(kind) is str
        and value is not None
        and type(value) not in _TYPES.get(kind, (type(value),))
    ):
        yield False, key, f"is not of type {kind}"
    elif type(value) is dict and depth < _MOST_DEPTH:
        properties, required = mapping(schema.get("properties")), schema.get("required")
        for name in required if type(required) is list else ():
            if type(name) is str and name not in value:
                yield True, name, "is required, and missing"
        closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        for name, item in value.items():
            if name in properties:
                yield from _check(item, mapping(properties[name]), name, depth + 1)
            elif closed:
                yield True, name, "is not allowed"
    elif type(value) is list and depth < _MOST_DEPTH and (items := mapping(schema.get("items"))):
        for item in value:
            yield from _check(item, items, key, depth + 1)


TOOL_JSON = Detector("tool_json", _not_json)
TOOL_SCHEMA = Detector("tool_schema", _against_schema)
