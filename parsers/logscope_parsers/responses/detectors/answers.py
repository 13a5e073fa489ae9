"""empty, silent_tokens and known_answer: the response is not what was counted or asked for."""

import os
import re
from collections.abc import Iterator
from math import ceil

from logscope_parsers.responses.detectors.damage import (
    FUNCTION_WORDS,
    Batch,
    Damage,
    Detector,
    Passage,
)
from logscope_parsers.responses.response import TEXT, TOOL_CALLS, Response
from logscope_parsers.responses.values import mapping, parsed

_SLACK_TOKENS = 8
_CALL_TOKENS = 24  # of the markup around a tool call, which the server removes
_LETTERS = bytes(range(ord("a"), ord("z") + 1)) + bytes(range(ord("A"), ord("Z") + 1))
_SPACED_WORD = re.compile(rb" [A-Za-z]")
_PLAIN_WORD = re.compile(r"(?<=[ *])[A-Za-z][a-z]{1,13}\b")
_LEAST_ENGLISH = 0.05  # of the words are function words


def _passage(at: int, response: Response) -> Passage:
    """The answer, or what stands for it."""
    if response.calls:
        return Passage(at, TOOL_CALLS, response.calls[-1].arguments)
    return Passage(at, TEXT, response.text)


def _empty(batch: Batch) -> Iterator[Damage]:
    for at, response in enumerate(batch.responses):
        if response.text.strip() or response.reasoning or response.calls or response.error:
            continue
        tokens = response.shown_tokens
        spent = response.cut and tokens is not None and tokens <= _SLACK_TOKENS
        # A client that saves only the text has none for a tool call; a label may come alone.
        elsewhere = response.finish_reason in ("tool_calls", "function_call", "content_filter")
        if not (spent or elsewhere or response.label is not None):
            counted = f", though {tokens:,} tokens were counted" if (tokens or 0) > 1 else ""
            yield _passage(at, response).damage(f"it is empty{counted}")


def _silent_tokens(batch: Batch) -> Iterator[Damage]:
    """NaN logits pick token 0. Where decoding drops it, the text stops and the count goes on."""
    for at, response in enumerate(batch.responses):
        if response.cut and (counted := response.shown_tokens) and not response.error:
            written = "".join(text for _, text in response.passages())
            spare = _SLACK_TOKENS + sum(_CALL_TOKENS + len(c.name) for c in response.calls or ())
            if counted <= spare + len(written) // 3:
                continue
            if counted > spare + (most := _most_tokens(written)):
                passage = _passage(at, response)
                reason = f"{counted:,} tokens were counted, and its text needs at most {most:,}"
                yield passage.damage(reason, len(passage.text))


def _most_tokens(text: str) -> int:
    """Half a token for a letter, none for a space before one, and one for any other byte.

    Every vocabulary is rich in English, so there a letter of a plain word takes only a third.
    """
    encoded = text.encode()
    others = len(encoded.translate(None, _LETTERS))
    plain = _PLAIN_WORD.findall(text)
    is_english = sum(word in FUNCTION_WORDS for word in plain) >= _LEAST_ENGLISH * len(plain)
    cheap = sum(map(len, plain)) if is_english else 0
    letters = ceil((len(encoded) - others - cheap) / 2 + cheap / 3)
    return letters + others - len(_SPACED_WORD.findall(encoded))


def _answer(response: Response) -> str:
    """The text after any inline reasoning; nothing if that never ended."""
    _, closed, answer = response.text.rpartition("</think>")
    return "" if not closed and answer.lstrip().startswith("<think>") else answer.strip()


def is_right(response: Response) -> bool:
    """Whether it gives the known answer: as its text, or as a tool call or its arguments."""
    if response.expected is None:
        return False
    expected, answer = response.expected.strip(), _answer(response)
    if expected in (answer, response.text.strip()):
        return True
    wanted = parsed(expected)
    calls = [
        {"name": c.name, "arguments": parsed(c.arguments or "{}")} for c in response.calls or ()
    ]
    if not calls:
        return bool(wanted == parsed(answer))
    each = [_as_call(one) for one in (wanted if type(wanted) is list else [wanted])]
    return wanted == calls[0]["arguments"] or each in (calls, [c["arguments"] for c in calls])


def _as_call(wanted: object) -> object:
    function = mapping(mapping(wanted).get("function") or wanted)
    if not {"name", "arguments"} <= function.keys():
        return wanted
    arguments = function["arguments"]
    return {
        "name": function["name"],
        "arguments": parsed(arguments) if type(arguments) is str else arguments,
    }


def _known_answers(batch: Batch) -> Iterator[Damage]:
    for at, response in enumerate(batch.responses):
        if response.expected is None or response.error or is_right(response):
            continue
        passage = _passage(at, response)
        expected = response.expected.strip()
        answer = passage.text.strip() if response.calls else _answer(response)
        if response.cut and "".join(expected.split()).startswith("".join(answer.split())):
            continue  # right as far as it got
        agreed = len(os.path.commonprefix([expected, answer]))
        shown = expected if len(expected) <= 60 else expected[:57] + "..."
        yield passage.damage(f"the known answer is {shown!r}", passage.text.rfind(answer) + agreed)


EMPTY = Detector("empty", _empty)
SILENT_TOKENS = Detector("silent_tokens", _silent_tokens, yields_to_known_answer=False)
KNOWN_ANSWER = Detector("known_answer", _known_answers)
