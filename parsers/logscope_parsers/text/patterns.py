"""Takes triggers apart, so that a search can use their plain words or some of their alternatives."""

from functools import cache
from typing import NamedTuple

import regex

_GROUP = r"(?P<group>\((?:\\.|\[(?:\\.|[^]])+\]|[^()]|(?&group))*\))"
_ATOM = regex.compile(
    rf"(?:\\(?P<char>\W)|\\.|\[(?:\\.|[^]])+\]|{_GROUP}|[.|]|(?P<char>.))"
    r"(?P<repeats>[*+?]|\{[0-9,]+\})?"
)


class TriggerWords(NamedTuple):
    """A text that matches a trigger holds one of these words. If `exact`, the reverse is true too."""

    words: list[str]
    exact: bool


@cache
def words_of(trigger: str) -> TriggerWords:
    """The longest literal in each of a trigger's alternatives."""
    alternatives = [[""]]
    for atom in _ATOM.finditer(trigger):
        if atom[0] == "|":
            alternatives.append([""])
        elif atom["char"] and not atom["repeats"]:
            alternatives[-1][-1] += atom["char"]
        else:
            alternatives[-1].append("")
    words = [max(literals, key=len) for literals in alternatives]
    return TriggerWords(words, all(len(literals) == 1 for literals in alternatives))


def alternatives(trigger: str) -> list[str]:
    found = [""]
    for atom in _ATOM.finditer(trigger):
        if atom[0] == "|":
            found.append("")
        else:
            found[-1] += atom[0]
    return found
