"""Which runs and boots a note describes: a run.toml, an environment file or a bare launch command.

A file that is edited for a restart is kept in the store, no longer `current`, with the time up to
which it held as its `last_ts`. The boots that began by then keep what that edition said.
"""

from datetime import datetime

from logscope.runs.grouping.folders import ancestors
from logscope.runs.grouping.model import Boot, Life, Named, Run
from logscope.runs.grouping.names import named_for
from logscope_parsers.marks import Mark


def in_force(lives: list[Life], boot: Boot | None) -> list[Life]:
    """These lives, less the editions of settings files that are for other boots."""
    first = boot and boot.period.first
    began = boot.head.clock.printed(first) if boot and first else datetime.max
    held: dict[str, int] = {}
    for source in sorted((x.source for x in lives if _is_past(x)), key=lambda s: s.source_id):
        if source.last_ts and began <= source.last_ts:
            held.setdefault(source.path, source.source_id)
    return [
        life
        for life in lives
        if held.get(life.source.path) == (life.source.source_id if _is_past(life) else None)
    ]


def former_names(boots: list[Boot], lives: list[Life]) -> dict[Boot, Named]:
    """The boots whose run.toml had another name for them than it has for today's."""
    editions: dict[str, list[Life]] = {x.source.folder: [] for x in lives if _is_past(x)}
    for life in lives:
        if life.source.folder in editions and life.source.format == "run.toml":
            editions[life.source.folder].append(life)
    names = {}
    for boot in boots:
        near = next((editions[f] for f in ancestors(boot.head.source.folder) if f in editions), [])
        then, now = (_name(in_force(near, at)) for at in (boot, None))
        if then and then != now:
            names[boot] = Named(then, "named by an earlier run.toml")
    return names


def _name(lives: list[Life]) -> str | None:
    return next((mark.value for life in lives for mark in life.marked(Mark.NAME)), None)


def _is_past(life: Life) -> bool:
    return life.source.kind == "settings" and not life.source.current


def share_notes(runs: list[Run], notes: list[Life]) -> None:
    """A note serves the runs in its folder; if there are none, those below it."""
    within: dict[str, list[Run]] = {}
    below: dict[str, list[Run]] = {}
    for run in runs:
        origin = run.origin
        mine = {life.source.folder for life in run.lives or run.others}
        for folder in mine | ({origin.home} if origin.home and not origin.by_stem else set()):
            within.setdefault(folder, []).append(run)
        for folder in {above for held in mine for above in ancestors(held)}:
            below.setdefault(folder, []).append(run)
    for note in sorted(notes, key=lambda x: (x.source.path.count("/"), x.source.current)):
        folder = note.source.folder
        served = within.get(folder) or below.get(folder)
        served = served or next((within[f] for f in ancestors(folder) if f in within), [])
        for run in named_for(note.source, served) or served:
            run.notes.append(note)
    for run in runs:
        boots: list[Boot | None] = [*run.boots] or [None]
        used = {note for boot in boots for note in in_force(run.notes, boot)}
        run.notes = [note for note in run.notes if note in used]
