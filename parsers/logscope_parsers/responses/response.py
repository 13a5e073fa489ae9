"""A model's response, in the same terms whatever file it came from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

TEXT, REASONING, TOOL_CALLS = "text", "reasoning", "tool_calls"


class ToolCall(msgspec.Struct, gc=False):
    name: str = ""
    arguments: str = ""


class Response(msgspec.Struct, gc=False):
    """The fields up to `label` are stored as they are."""

    line_no: int
    item: int = 0
    tag: str = ""
    created: float | None = None  # seconds since 1970
    response_id: str | None = None
    model: str | None = None
    session: str | None = None
    concurrency: int | None = None
    text: str = ""
    reasoning: str | None = None
    expected: str | None = None
    finish_reason: str | None = None
    completion_tokens: int | None = None
    error: str | None = None
    label: bool | None = None  # the user's own verdict: corrupt or not
    calls: list[ToolCall] | None = None
    tools: Any = None  # as the request declared them
    shown_tokens: int | None = None  # those counted that the file should hold as text
    raw: bool = False  # special tokens were asked for

    @property
    def cut(self) -> bool:
        """Whether it stopped at the token limit."""
        return self.finish_reason == "length"

    def passages(self) -> Iterator[tuple[str, str]]:
        """What the model wrote, each with the name of its part."""
        if self.text:
            yield TEXT, self.text
        if self.reasoning:
            yield REASONING, self.reasoning
        for call in self.calls or ():
            yield TOOL_CALLS, call.arguments


class Unreadable(NamedTuple):
    """A record that is neither clean nor corrupt."""

    line_no: int
    message: str
    kind: str = "torn"
