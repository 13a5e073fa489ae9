"""Known failures, as data: every TOML file in this folder. docs/diagnose.md has the format."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from logscope.diagnosis.finding import Certainty, Finding, Role
from logscope.errors import LogscopeError, unknown
from logscope.evidence import Evidence
from logscope_parsers.event_kinds import Kind

# When a match is an incident. `stopped`: if the server did no more work after it.
# `always`: even if it went on. `lead`: never by itself, but it is the first fault of an incident
# that follows closely. `echo`: never; it is shown beneath another's.
When = Literal["stopped", "always", "lead", "echo"]


@dataclass(frozen=True)
class Signature:
    """It matches the events of its `kinds` (none: any) in whose message `pattern` is found.

    With neither, it only holds the words for a rule that is code. A sample is a small log.
    """

    id: str
    title: str
    role: Role = "cause"
    certainty: Certainty = "medium"
    meaning: str = ""
    next_step: str = ""
    kinds: tuple[str, ...] = ()
    pattern: str = ""
    when: When = "stopped"
    samples: tuple[str, ...] = ()
    references: tuple[str, ...] = ()

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def matches(self, kind: str, message: str) -> bool:
        if not (kind in self.kinds if self.kinds else self.pattern):
            return False
        return bool(self.compiled.search(message))

    def finding(
        self,
        run: str,
        quote: str,
        evidence: Iterable[Evidence],
        details: Iterable[str] = (),
        ts: datetime | None = None,
    ) -> Finding:
        """A finding in this signature's words. `dataclasses.replace` can adjust them."""
        return Finding(
            run=run,
            title=self.title,
            role=self.role,
            quote=quote,
            evidence=tuple(evidence),
            next_step=self.next_step,
            certainty=self.certainty,
            signature=self.id,
            details=tuple(filter(None, (*details, self.meaning))),
            ts=ts,
        )


_CHOICES = {"role": get_args(Role), "certainty": get_args(Certainty), "when": get_args(When)}
_LISTS = ("kinds", "samples", "references")


def parse(text: str, name: str, **defaults: str) -> list[Signature]:
    """The signatures of one file, checked."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise LogscopeError(f"{name} is not valid TOML: {error}.") from None
    entries = document.get("signature")
    if set(document) != {"signature"} or not isinstance(entries, list):
        raise LogscopeError(f"{name} must hold [[signature]] tables, and nothing else.")
    signatures = []
    for number, entry in enumerate(entries, 1):
        try:
            signatures.append(_signature(entry, defaults))
        except LogscopeError as error:
            raise LogscopeError(f"{name}, signature {number}: {error}") from None
    return signatures


def _signature(entry: Any, defaults: Mapping[str, str]) -> Signature:
    if not isinstance(entry, Mapping) or not (entry.get("id") and entry.get("title")):
        raise LogscopeError("It needs an id and a title.")
    known = [field.name for field in fields(Signature)]
    for key, value in entry.items():
        if key not in known:
            raise unknown("key", key, known)
        if key in _LISTS:
            if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
                raise LogscopeError(f"{key} must be a list of strings.")
        elif not isinstance(value, str):
            raise LogscopeError(f"{key} must be a string.")
        elif value not in _CHOICES.get(key, [value]):
            raise unknown(key, value, _CHOICES[key])
    for kind in entry.get("kinds", ()):
        if kind not in list(Kind):
            raise unknown("kind", kind, map(str, Kind))
    values: dict[str, Any] = {k: tuple(v) if k in _LISTS else v for k, v in entry.items()}
    return Signature(**{**defaults, **values})


@cache
def built_in() -> dict[str, Signature]:
    """By id, in the order of the files' names."""
    files = sorted(Path(__file__).parent.glob("*.toml"))
    found = [one for file in files for one in parse(file.read_text("utf-8"), file.name)]
    by_id = {signature.id: signature for signature in found}
    assert len(by_id) == len(found), "two signatures share an id"
    return by_id
