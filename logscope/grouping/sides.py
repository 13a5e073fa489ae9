"""Tells apart the traces, responses and results of separate experiments that lie in one folder."""

import re

from logscope.grouping.lives import Life

_SIDE = re.compile(
    r"(?<![a-z])(before|after|baseline|candidate|(?:un)?patched|old|new|fixed|o(?:n|ff)(?=[\W\d_]*$))"
    r"(?![a-z])"
)
_WITHIN_A_JOB = re.compile(r"\d+|-(?:decode|extend|prefill)\b")


def sides(lives: list[Life], one_job: bool) -> dict[str, list[Life]]:
    """By run name; empty unless the files' names set them apart.

    Names such as `before` and `after` do. For traces that are not known to be of `one_job`, so does
    any difference but in rank, time or stage.
    """
    stems = {life: life.source.stem.lower() for life in lives}
    words = {life: "-".join(_SIDE.findall(stem)) for life, stem in stems.items()}
    named = len(set(words.values())) > 1
    only_traces = all(life.source.kind == "trace" for life in lives)
    if not only_traces and not (named and all(words.values())):
        return {}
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
