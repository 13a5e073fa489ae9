"""Chooses an event's signature from its words and its phase."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from logscope.analyses.incidents.events import Event
from logscope.analyses.incidents.signatures import Signature, built_in, ranked
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import Kind


@dataclass(frozen=True)
class _Candidates:
    """The signatures that fit a kind of event in a phase, the best first."""

    own: tuple[Signature, ...]
    kind: str
    phase: str | None

    def __iter__(self) -> Iterator[Signature]:
        return (one for one in ranked(self.own, self.kind) if one.fits(self.phase))


def with_signature(event: Event, own: tuple[Signature, ...]) -> Event:
    """The event with its signature, if it has one. `own` are the user's signatures."""
    signature, match = _best_signature(event, own)
    if signature and event.fatal and event.header and signature.role == "cause":
        signature = replace(signature, when="always")
    elif signature and signature.when == "last" and _stops_the_executor(event):
        signature = replace(signature, when="stopped")
    elif signature and signature.when == "last" and is_of_a_request(event):
        signature = replace(signature, when="echo")
    values = match.groupdict() if match else {}
    return replace(event, signature=signature, specific=match is not None, values=values)


def is_of_a_request(event: Event) -> bool:
    """Whether the logger's words say that a request failed."""
    return bool(built_in()["request-failed"].search(event.header or event.message))


def _best_signature(
    event: Event, own: tuple[Signature, ...]
) -> tuple[Signature | None, re.Match[str] | None]:
    """Match the event's own words, else those that introduce it, else its kind alone."""
    own_words = "\n".join(filter(None, (event.message, event.fields.get("first"))))
    # A terminal or a chat tool may have wrapped the message.
    lines = event.traceback.message if event.traceback else []
    unwrapped = " ".join(line.text.strip() for line in lines) if len(lines) > 1 else ""
    candidates = _Candidates(own, event.kind, event.phase)
    found = _first_match(candidates, own_words, event.full_text)
    if found := found or _first_match(candidates, unwrapped):
        return found
    if event.fatal and event.header:
        return built_in()["fatal-exception"], None
    if _stops_the_executor(event):
        return built_in()["executor-error"], None
    if by_header := _first_match(candidates, event.header):
        return by_header[0], None
    return next((one for one in candidates if not one.patterns), None), None


@lru_cache(maxsize=512)
def _first_match(candidates: _Candidates, *texts: str) -> tuple[Signature, re.Match[str]] | None:
    """The first signature that matches any text. Ranks and boots repeat each other's words."""
    matches = ((one, one.search(text)) for one in candidates for text in dict.fromkeys(texts))
    return next(((signature, match) for signature, match in matches if match), None)


def _stops_the_executor(event: Event) -> bool:
    return event.kind == Kind.ERROR and bool(phrase("executor_error").search(event.message))
