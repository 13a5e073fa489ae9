"""Gives every file that is no server log to a run: the nearest above it, or one of its own."""

import posixpath
import re
from itertools import combinations

from logscope.grouping.editions import in_force
from logscope.grouping.families import Run
from logscope.grouping.joining import Boot
from logscope.grouping.lives import Life
from logscope.grouping.paths import ancestors
from logscope.grouping.records import Source
from logscope.grouping.sides import sides
from logscope_parsers.marks import Mark

_SAME_TIME_S = 60


def is_recognised(life: Life) -> bool:
    """Whether anything in it was understood, if only its times."""
    return life.source.kind != "log" or any(s.records or s.ts or s.ranks for s in life.stretches)


def is_note(life: Life) -> bool:
    """It only states config, for whatever runs lie at or below it."""
    return life.source.kind == "settings" or (life.only_launches and not life.other_records)


def attach(runs: list[Run], rest: list[Life], named: dict[int, str], declared: set[str]) -> None:
    """Add `rest` to the runs' `others` and `notes`, and append the runs that they make."""
    of_source = {life.source.source_id: run for run in runs for life in run.lives}
    by_folder = _by_folder(runs, declared)
    loose: list[Life] = []
    called: list[Life] = []
    tabled: list[Life] = []
    placed: dict[int, Run] = {}  # all tags of one file go where its first does
    for life in sorted(rest, key=lambda life: (life.source.source_id, not is_recognised(life))):
        source = life.source
        if source.source_id in of_source:
            of_source[source.source_id].others.append(life)
        elif life.marked(Mark.RUN):
            tabled.append(life)
        elif source.source_id in named:
            called.append(life)
        elif not is_note(life):
            near = _nearest(life, by_folder)
            owner = placed.get(source.source_id) or _owner(life, near)
            if near and not owner and is_recognised(life):
                runs.append(
                    owner := _own_run([], source.folder, source.stem, "matches no launch beside it")
                )
            if owner:
                placed[source.source_id] = owner
                owner.others.append(life)
            elif not near:
                loose.append(life)
    runs += _loose_runs(loose, declared)
    for life in called:
        run = _called(runs, named[life.source.source_id], "named with --run")
        (run.notes if is_note(life) else run.others).append(life)
    for life in tabled:
        name = life.marked(Mark.RUN)[0].value
        _called(runs, name, f"a row of {life.source.name}", any_name=True).others.append(life)
    unowned = {life.source.source_id for life in rest} - of_source.keys() - named.keys()
    _share_notes(
        runs, [life for life in rest if is_note(life) and life.source.source_id in unowned]
    )


def _called(runs: list[Run], name: str, reason: str, any_name: bool = False) -> Run:
    found = [run for run in runs if run.name == name and (run.fixed_name or any_name)]
    if not found:  # a trace given with the name of a run that a folder made
        found = [run for run in runs if run.name == name]
    if len(found) != 1:
        runs.append(Run([], reason, name, fixed_name=True))
        return runs[-1]
    return found[0]


def _by_folder(runs: list[Run], declared: set[str]) -> dict[str, list[Run]]:
    by_folder: dict[str, list[Run]] = {folder: [] for folder in declared}
    for run in runs:
        family = run.earlier or run
        folders = {life.source.folder for life in run.lives}
        for folder in folders | (set() if family.by_stem else {family.home}):
            by_folder.setdefault(folder, []).append(run)
    for folder in declared:
        below = [r for r in runs if folder in ancestors((r.earlier or r).home)]
        if not by_folder[folder] and len({run.earlier or run for run in below}) == 1:
            by_folder[folder] = below
    return by_folder


def _nearest(life: Life, by_folder: dict[str, list[Run]]) -> list[Run]:
    for folder in ancestors(life.source.folder):
        if folder in by_folder:
            # The folder of a log that was given alone does not claim what lies deeper.
            runs = by_folder[folder]
            return [
                r for r in runs if folder == life.source.folder or any(s.root for s in r.sources)
            ]
    return []


def _words(text: str) -> set[str]:
    return set(re.split(r"[-_./ ]+", text.lower()))


def _by_name(source: Source, runs: list[Run]) -> list[Run]:
    """The runs that a file is named for: `before.jsonl` or `before/x` beside `before.log`."""
    found = []
    for run in runs:
        family = run.earlier or run
        mine = _words(source.path.removeprefix(family.home))
        if family.by_stem and _words(family.name) <= mine:
            found.append((len(_words(family.name)), run))
    most = max((size for size, _ in found), default=0)
    return [run for size, run in found if size == most]


def _owner(life: Life, near: list[Run]) -> Run | None:
    runs = (_by_name(life.source, near) or near) if len(near) > 1 else near
    if len(runs) > 1:
        timely = [run for run in runs if run.period.near(life.period, 0)]
        timely = timely or [run for run in runs if run.period.near(life.period, _SAME_TIME_S)]
        one_family = len({run.earlier or run for run in runs}) == 1
        # Rows that straddle a change of config go to the earlier run: the later cannot pass on them.
        runs = timely[:1] if one_family else timely
    return runs[0] if len(runs) == 1 else None


def _own_run(lives: list[Life], home: str, stem: str | None, reason: str) -> Run:
    name = stem or posixpath.basename(home) or lives[0].source.stem
    return Run([], reason, name, home=home, by_stem=stem is not None, others=lives)


def _loose_runs(lives: list[Life], declared: set[str]) -> list[Run]:
    by_folder: dict[str, list[Life]] = {}
    for life in lives:
        home = next((f for f in ancestors(life.source.folder) if f in declared), life.source.folder)
        by_folder.setdefault(home, []).append(life)
    siblings: dict[str, list[str]] = {}
    runs = []
    for folder, held in by_folder.items():
        if folder in declared:
            runs.append(_own_run(held, folder, None, "a folder with a run.toml"))
        elif apart := _named_apart(held):
            runs += [
                _own_run(own, folder, name, "files named apart") for name, own in apart.items()
            ]
        elif any(life.source.root for life in held) or _is_one_job(held):
            if any(map(is_recognised, held)) or _ranks(held):
                siblings.setdefault(posixpath.dirname(folder), []).append(folder)
        else:
            alone: dict[int, list[Life]] = {}
            for life in filter(is_recognised, held):
                alone.setdefault(life.source.source_id, []).append(life)
            runs += [
                _own_run(one, folder, one[0].source.stem, "a file given alone")
                for one in alone.values()
            ]
    for parent, folders in siblings.items():
        if len(folders) > 1 and _are_one_job([by_folder[folder] for folder in folders]):
            held = [life for folder in folders for life in by_folder[folder]]
            runs.append(_own_run(held, parent, None, "folders that hold parts of one job"))
        else:
            runs += [
                _own_run(by_folder[f], f, None, "a folder with no server log") for f in folders
            ]
    return [run for run in runs if any(map(is_recognised, run.others))]


def _named_apart(held: list[Life]) -> dict[str, list[Life]]:
    """A folder given whole is one job, and so are files given alone that each hold another rank."""
    known = [life for life in held if is_recognised(life)]
    whole = any(life.source.root for life in held)
    if not (whole or _is_one_job(held)):
        return {}
    return sides(known, one_job=whole or len(_ranks(known)) == len(known))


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
    return several and all(ranks) and not any(one & other for one, other in combinations(ranks, 2))


def _share_notes(runs: list[Run], notes: list[Life]) -> None:
    """A note serves the runs in its folder; if there are none, those below it."""
    within: dict[str, list[Run]] = {}
    below: dict[str, list[Run]] = {}
    for run in runs:
        family = run.earlier or run
        mine = {life.source.folder for life in run.lives or run.others}
        for folder in mine | ({family.home} if family.home and not family.by_stem else set()):
            within.setdefault(folder, []).append(run)
        for folder in {above for held in mine for above in ancestors(held)}:
            below.setdefault(folder, []).append(run)
    for note in sorted(notes, key=lambda x: (x.source.path.count("/"), x.source.current)):
        folder = note.source.folder
        served = within.get(folder) or below.get(folder)
        served = served or next((within[f] for f in ancestors(folder) if f in within), [])
        for run in _by_name(note.source, served) or served:
            run.notes.append(note)
    for run in runs:
        boots: list[Boot | None] = [*run.boots] or [None]
        used = {note for boot in boots for note in in_force(run.notes, boot)}
        run.notes = [note for note in run.notes if note in used]
