"""Tells apart the traces of separate experiments that lie in one folder."""

import re

from logscope.grouping.lives import Life

_SIDE = re.compile(
    r"(?<![a-z])(before|after|baseline|candidate|(?:un)?patched|old|new|fixed)(?![a-z])"
)
_WITHIN_A_JOB = re.compile(r"\d+|-(?:decode|extend|prefill)\b")


def sides(lives: list[Life], one_job: bool) -> dict[str, list[Life]]:
    """By run name; empty unless these are all traces, and their names set them apart.

    Names such as `before` and `after` do. If the files are not known to be of `one_job`, so does
    any difference but in rank, time or stage.
    """
    if any(life.source.kind != "trace" for life in lives):
        return {}
    stems = {life: life.source.stem.lower() for life in lives}
    words = {life: "-".join(_SIDE.findall(stem)) for life, stem in stems.items()}
    named = len(set(words.values())) > 1
    if one_job and not named:
        return {}
    groups: dict[str, list[Life]] = {}
    for life, stem in stems.items():
        groups.setdefault(named and words[life] or _WITHIN_A_JOB.sub("", stem), []).append(life)
    if len(groups) < 2:
        return {}
    return {
        len(held) > 1 and named and words[held[0]] or min(x.source.stem for x in held): held
        for held in groups.values()
    }
