"""Makes runs of the traces, dumps and responses that lie near no server log."""

import posixpath
import re

from logscope.runs.grouping.folders import ancestors
from logscope.runs.grouping.model import Life, Run

_SIDE = re.compile(
    r"(?<![a-z])(before|after|baseline|candidate|(?:un)?patched|old|new|fixed|o(?:n|ff)(?=[\W\d_]*$))"
    r"(?![a-z])"
)
_WITHIN_A_JOB = re.compile(r"\d+|-(?:decode|extend|prefill)\b")


def serverless_runs(lives: list[Life], declared: set[str]) -> list[Run]:
    by_folder: dict[str, list[Life]] = {}
    for life in lives:
        home = next((f for f in ancestors(life.source.folder) if f in declared), life.source.folder)
        by_folder.setdefault(home, []).append(life)
    siblings: dict[str, list[str]] = {}
    runs = []
    for folder, held in by_folder.items():
        if folder in declared:
            runs.append(own_run(held, folder, None, "a folder with a run.toml"))
        elif apart := _named_apart(held):
            runs += [own_run(own, folder, name, "files named apart") for name, own in apart.items()]
        elif any(life.source.root for life in held) or _is_one_job(held):
            if any(life.is_recognised for life in held) or _ranks(held):
                siblings.setdefault(posixpath.dirname(folder), []).append(folder)
        else:
            alone: dict[int, list[Life]] = {}
            for life in (life for life in held if life.is_recognised):
                alone.setdefault(life.source.source_id, []).append(life)
            runs += [
                own_run(one, folder, one[0].source.stem, "a file given alone")
                for one in alone.values()
            ]
    for parent, folders in siblings.items():
        if len(folders) > 1 and _are_one_job([by_folder[folder] for folder in folders]):
            held = [life for folder in folders for life in by_folder[folder]]
            runs.append(own_run(held, parent, None, "folders that hold parts of one job"))
        else:
            runs += [own_run(by_folder[f], f, None, "a folder with no server log") for f in folders]
    return [run for run in runs if any(life.is_recognised for life in run.others)]


def own_run(lives: list[Life], home: str, stem: str | None, reason: str) -> Run:
    name = stem or posixpath.basename(home) or lives[0].source.stem
    return Run([], reason, name, home=home, by_stem=stem is not None, others=lives)


def _named_apart(held: list[Life]) -> dict[str, list[Life]]:
    """A folder given whole is one job, and so are files given alone that each hold another rank."""
    known = [life for life in held if life.is_recognised]
    whole = any(life.source.root for life in held)
    if not (whole or _is_one_job(held)):
        return {}
    return _sides(known, one_job=whole or len(_ranks(known)) == len(known))


def _sides(lives: list[Life], one_job: bool) -> dict[str, list[Life]]:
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


def _ranks(lives: list[Life]) -> set[tuple[int, str]]:
    """Each rank that these files are of, with the kind of file."""
    found = set()
    for life in lives:
        source = life.source
        labels = [rank for stretch in life.stretches for rank in stretch.ranks]
        numbers = [n for label in labels for n in re.findall(r"^rank(\d+)$", label)]
        numbers = numbers or re.findall(r"(?:rank|dump)[-_]?(\d+)", source.name, re.IGNORECASE)
        kind = source.format + re.sub(r"^[^.]*|\d", "", source.name)
        found |= {(int(number), kind) for number in numbers}
    return found


def _is_one_job(lives: list[Life]) -> bool:
    return len({rank for rank, _ in _ranks(lives)}) > 1 and len({x.source.path for x in lives}) > 1


def _are_one_job(folders: list[list[Life]]) -> bool:
    """They hold disjoint ranks, or the same ranks in other formats."""
    ranks = [_ranks(lives) for lives in folders]
    several = len({rank for held in ranks for rank, _ in held}) > 1
    return several and all(ranks) and len(set().union(*ranks)) == sum(map(len, ranks))
