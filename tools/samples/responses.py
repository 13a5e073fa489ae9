"""Writes synthetic chat completions, for the samples and for tests."""

import json
import random
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

CITIES = ("Accra", "Bergen", "Cusco", "Dalian", "Graz", "Hobart", "Izmir", "Jaipur", "Kyoto")
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_forecast",
            "parameters": {
                "type": "object",
                "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
                "required": ["city", "days"],
            },
        },
    }
]
# What becomes of a tool call's arguments when a step reads another request's index pages.
DAMAGES = (
    '{{"city": "{city}", "days": "days": {days}, "ci',
    '{{"city": "{city}\ufffd\ufffd", "da\ufffd: {days}}}',
    '{{"city": "{city}", "days":' + ' "city": "' * 12,
    '{{"city": "{city}", "dais": {days}}}',
    '{{"city": "{city}<｜end▁of▁sentence｜>", "days": {days}}}',
    '{{"city": "Lisbon", "days": {days}}}',
)


def completion(content=None, arguments=None, finish_reason=None, tokens=None, **more) -> dict:
    """A chat completion with text, or with a call of `get_forecast`. `more` is added as it is."""
    message = {"role": "assistant", "content": content}
    if arguments is not None:
        call = {"type": "function", "function": {"name": "get_forecast", "arguments": arguments}}
        message["tool_calls"] = [call]
    finish_reason = finish_reason or ("stop" if arguments is None else "tool_calls")
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    usage = {} if tokens is None else {"usage": {"completion_tokens": tokens}}
    return {"object": "chat.completion", "choices": [choice], **usage, **more}


def conversation(
    chance: random.Random, session: str, start: datetime, damage: str | None, **more: object
) -> list[dict]:
    """A tool call with a known answer, and then a reply. `damage` is one of `DAMAGES`."""
    city, days = chance.choice(CITIES), chance.randint(2, 9)
    expected = json.dumps({"city": city, "days": days})
    arguments = damage.format(city=city, days=days) if damage else expected
    reply = f"{city} stays {chance.choice(('dry', 'wet', 'mild', 'windy'))} for {days} days."
    created = int(start.replace(tzinfo=UTC).timestamp())
    more = {"session": session, **more, "synthetic": True}
    return [
        completion(None, arguments, tokens=31, created=created, **more)
        | {"expected": expected, "tools": TOOLS},
        completion(reply, tokens=9, created=created + 3, **more),
    ]


def write_lines(path: Path, records: Iterable[dict]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) for record in records)
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return path
