"""Known failures, as data: every TOML file in this folder. docs/diagnose.md has the format."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

from logscope.analyses.incidents.signatures import literals
from logscope.errors import LogscopeError, unknown
from logscope_parsers.engines.vocabulary import phases
from logscope_parsers.event_kinds import Kind

# A cause says why, and a locator where. A symptom says to look earlier, and a gap what evidence is
# missing. A note is advice where nothing failed.
Role = Literal["cause", "locator", "symptom", "gap", "note"]
Certainty = Literal["high", "medium", "low"]
# When a match is an incident. `stopped`: if the server did no more work after it.
# `always`: even if it went on. `lead`: never by itself, but it is the first fault of an incident
# that follows closely. `echo`: never; it is shown beneath another's. `last`: only if it ends the
# log, which suits an error that healthy servers also catch and log.
When = Literal["stopped", "always", "lead", "echo", "last"]
# Signatures are tried in this order. A `specific` one knows the very failure, a `family` its kind,
# and a `general` one only the words that are put around any failure. Of two equally broad ones in
# one file, the earlier is tried first. A test proves that no sample depends on the files' order.
Breadth = Literal["specific", "family", "general"]
# What a match is to a hang. `report`: a rank's report, which the hang sums up. `wait`: the message
# of a process that waited for the ranks.
InHang = Literal["", "report", "wait"]


@dataclass(frozen=True)
class Signature:
    """A signature matches the events of its `kinds` in whose message `pattern` is found.

    In a file, `pattern` may be a list of wordings, which may share the names of groups.
    Without kinds, it matches any line. With neither, it only words a rule that is code.
    """

    name: str  # what readers and code call it
    title: str
    id: str | None = None  # what JSON calls it. Released ids never change
    role: Role = "cause"
    certainty: Certainty = "medium"
    details: tuple[str, ...] = ()  # sentences about this run
    meaning: str = ""
    next_step: str = ""
    template: bool = False  # whether its title, details, meaning and next step use values
    kinds: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    breadth: Breadth = "specific"
    phase: tuple[str, ...] = ()  # if given, it matches only events of these phases
    when: When = "stopped"
    in_hang: InHang = ""
    explains: tuple[str, ...] = ()  # the names of signatures whose incidents follow from this one
    distinguished_by: tuple[str, ...] = ()  # the values that make it another failure
    samples: tuple[str, ...] = ()  # each is a small log
    near_misses: tuple[str, ...] = ()  # messages that look alike, and must not match
    references: tuple[str, ...] = ()

    @cached_property
    def pattern(self) -> str:
        """One expression that finds what any of its patterns finds."""
        if len(self.patterns) == 1:
            return self.patterns[0]
        return "|".join(f"(?:{_GROUP_NAME.sub('(?:', one)})" for one in self.patterns)

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def search(self, text: str) -> re.Match[str] | None:
        for pattern in self.patterns if text else ():
            if match := literals.search(pattern, text, _lowered(text)):
                return match
        return None

    def fits(self, phase: str | None) -> bool:
        return not self.phase or phase in self.phase

    def as_role(self, role: Role) -> "Signature":
        return self if role == self.role else replace(self, role=role)


_GROUP_NAME = re.compile(r"\(\?P<\w+>")
_lowered = lru_cache(maxsize=2)(str.lower)  # every signature is tried on the same text in turn
_CHOICES = {
    "role": get_args(Role),
    "certainty": get_args(Certainty),
    "when": get_args(When),
    "in_hang": get_args(InHang),
    "breadth": get_args(Breadth),
}
_KINDS = frozenset(Kind)
_LISTS = (
    "details",
    "kinds",
    "phase",
    "explains",
    "distinguished_by",
    "samples",
    "near_misses",
    "references",
    "pattern",
)
_KEYS = [field.name.replace("patterns", "pattern") for field in fields(Signature)]


def parse(text: str, file: str, **defaults: object) -> list[Signature]:
    """Read and check the signatures of one file."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise LogscopeError(f"{file} is not valid TOML: {error}.") from None
    entries, shared = document.pop("signature", None), document.pop("defaults", {})
    if document or not isinstance(entries, list) or not isinstance(shared, dict):
        raise LogscopeError(
            f"{file} must hold [[signature]] tables, and at most [defaults] besides."
        )
    signatures = []
    for number, entry in enumerate(entries, 1):
        try:
            signatures.append(_signature(entry, {**defaults, **shared}))
        except LogscopeError as error:
            raise LogscopeError(f"{file}, signature {number}: {error}") from None
    return signatures


@cache
def by_file() -> dict[Path, list[Signature]]:
    """The built-in signatures, as they are written."""
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {file: parse(file.read_text("utf-8"), file.name, template=True) for file in files}


@cache
def built_in() -> dict[str, Signature]:
    """The built-in signatures by name, in the order in which they are tried."""
    found = [signature for signatures in by_file().values() for signature in signatures]
    found.sort(key=lambda signature: _CHOICES["breadth"].index(signature.breadth))
    by_name = {signature.name: signature for signature in found}
    assert len(by_name) == len(found), "two signatures share a name"
    return by_name


@cache
def ranked(own: tuple[Signature, ...], kind: str) -> list[Signature]:
    """The signatures that can match a kind of event, the user's first.

    One of the user's replaces the built-in one whose id or name it has.
    """
    replaced = {signature.id or signature.name for signature in own}
    others = (one for one in built_in().values() if replaced.isdisjoint((one.id, one.name)))
    return [
        signature
        for signature in (*own, *others)
        if (kind in signature.kinds if signature.kinds else signature.patterns)
    ]


def _signature(entry: Any, defaults: Mapping[str, object]) -> Signature:
    name = isinstance(entry, Mapping) and (entry.get("name") or entry.get("id"))
    if not (name and entry.get("title")):
        raise LogscopeError("It needs an id and a title.")
    entry = {**defaults, **entry}
    if isinstance(entry.get("pattern"), str):
        entry["pattern"] = [entry["pattern"]]
    for key, value in entry.items():
        _check(key, value)
    values = {key: tuple(value) if key in _LISTS else value for key, value in entry.items()}
    patterns = tuple(filter(None, values.pop("pattern", ())))
    return Signature(**{**values, "name": name, "patterns": patterns})


def _check(key: str, value: object) -> None:
    if key not in _KEYS:
        raise unknown("key", key, _KEYS)
    if key in _LISTS:
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise LogscopeError(f"{key} must be a list of strings.")
        for kind in value if key == "kinds" else ():
            if kind not in _KINDS:
                raise unknown("kind", kind, map(str, Kind))
        for phase in value if key == "phase" else ():
            if phase not in phases():
                raise unknown("phase", phase, phases())
    elif key == "template":
        if not isinstance(value, bool):
            raise LogscopeError("template must be true or false.")
    elif not isinstance(value, str):
        raise LogscopeError(f"{key} must be a string.")
    elif key in _CHOICES and value not in _CHOICES[key]:
        raise unknown(key, value, _CHOICES[key])
