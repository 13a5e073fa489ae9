"""Makes the names of runs unique. It needs only their claims, so stored runs need no regrouping."""

import posixpath
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from logscope.runs.grouping.folders import folder_name
from logscope.runs.grouping.model import RunDraft
from logscope.sequences import grouped


class NameClaim(NamedTuple):
    """The name that a run asks for. Of equal claims, the one that sorts first has no `#n`."""

    # The first four are those of the run before any restart with another config.
    bootless: bool
    began: datetime
    began_in_source: int
    began_at_line: int
    number: int  # the n of NAME#n
    name: str
    fixed: bool
    folders: list[str]  # what can be put ahead of the name, the nearest last
    first_source: int
    upload: int | None  # that brought the first source

    @property
    def origin(self) -> tuple[bool, datetime, int, int]:
        return self[:4]


def claim(run: RunDraft) -> NameClaim:
    origin, first = run.origin, run.first_source
    opening = (origin.sections or origin.others or origin.config_files)[0]
    began = origin.boots[0].order[0] if origin.boots else datetime.max
    return NameClaim(
        not origin.boots,
        began,
        opening.source_id,
        opening.first_line,
        run.number,
        run.name,
        run.fixed_name,
        [] if run.fixed_name or run.earlier else _parent_folders(run),
        first.source_id,
        first.upload,
    )


def _parent_folders(run: RunDraft) -> list[str]:
    parent, name = posixpath.dirname(run.base_folder), folder_name(run.base_folder)
    folder = parent if run.name == name and not run.named_after_file else run.base_folder
    return [folder_name(part) for part in folder.split("/") if part]


def unique_names(claims: Sequence[NameClaim]) -> list[str]:
    """The name for each claim. Namesakes get their parent folders ahead, and then a number."""
    names = _with_folders(claims)
    of_origin: dict[tuple[object, ...], str] = {}
    taken: set[str] = set()
    turns = sorted((c.number > 1, not c.fixed, c[:5], at) for at, c in enumerate(claims))
    for is_restart, *_, at in turns:
        origin, number = claims[at].origin, claims[at].number
        base = of_origin[origin] if is_restart else names[at]
        while (name := base if number == 1 else f"{base}#{number}") in taken:
            number += 1
        names[at] = name
        of_origin.setdefault(origin, name)
        taken.add(name)
    return names


def _with_folders(claims: Sequence[NameClaim]) -> list[str]:
    names = [one.name for one in claims]
    unused = {at: one.folders for at, one in enumerate(claims) if one.number == 1}
    while True:
        colliding = []
        for namesakes in grouped(unused, names.__getitem__).values():
            places = {None if claims[at].fixed else tuple(unused[at]) for at in namesakes}
            if len(places) > 1:  # else no folder would help
                colliding += _giving_way([at for at in namesakes if unused[at]], claims)
        if not colliding:
            return names
        for at in colliding:
            names[at], unused[at] = f"{unused[at][-1]}/{names[at]}", unused[at][:-1]


def _giving_way(namesakes: list[int], claims: Sequence[NameClaim]) -> list[int]:
    """All but the oldest, if it or all the others were uploads, which have no real folder; else all."""
    by_age = sorted(namesakes, key=lambda at: (claims[at].first_source, claims[at].origin))
    later = by_age[1:]
    keeps = later and all(claims[at].upload != claims[by_age[0]].upload for at in later)
    return later if keeps else namesakes
