"""Which edition of a run.toml or environment file describes a boot.

A file that is edited for a restart is kept in the store, no longer `current`, with the time up to
which it held as its `last_ts`. The boots that began by then keep what it said.
"""

from datetime import datetime

from logscope.grouping.families import Named
from logscope.grouping.joining import Boot
from logscope.grouping.lives import Life
from logscope.grouping.paths import ancestors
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
