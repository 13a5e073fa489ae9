"""Groups sources into boots and runs.

It is a pure function of small stored tables, run at every commit, so a rename, a late second node
or a `--run` never rewrites a fact. The steps, a module each: lives, joining, families, attaching,
naming, then tabulating.
"""

from collections.abc import Iterable
from typing import TypeVar

from logscope.grouping.attaching import attach, is_recognised
from logscope.grouping.clocks import clock_of
from logscope.grouping.config import as_settings, chosen, logged_settings, resolve
from logscope.grouping.editions import former_names
from logscope.grouping.families import Named, families, split_at_restarts
from logscope.grouping.joining import Boot, join_boots
from logscope.grouping.lives import Life, cut_lives
from logscope.grouping.naming import find_homes, settle_names
from logscope.grouping.records import Choice, MarkRow, Records, Setting, Stretch
from logscope.grouping.spanning import LineAt
from logscope.grouping.tabulating import Grouping, Tabulator
from logscope_parsers.marks import Mark

__all__ = ["Grouping", "group"]
_Row = TypeVar("_Row", Stretch, MarkRow, Setting)


def group(records: Records, line_at: LineAt) -> Grouping:
    lives = _lives(records)
    lasts = {life.source.source_id: life for life in sorted(lives, key=lambda x: x.first_line)}
    choices: dict[int, list[Choice]] = {}
    for choice in records.choices:
        choices.setdefault(choice.source_id, []).append(choice)

    def choices_for(some: list[Life]) -> list[Choice]:
        return chosen(some, choices, lasts)

    def own_config(boot: Boot) -> dict[str, str]:
        config = resolve([*logged_settings(boot), *as_settings(choices_for(boot.lives))])
        return {key: stated.setting.value for key, stated in config.items()}

    named = {choice.source_id: choice.value for choice in records.choices if choice.key is None}
    declared = {source.folder for source in records.sources if source.format == "run.toml"}
    boots, rest = join_boots(lives, _stated_names(lives) | named)
    named_boots = {b: Named(c.value) for b in boots for c in choices_for(b.lives) if c.key is None}
    runs = families(boots, former_names(boots, rest) | named_boots, declared)
    find_homes(runs, declared)
    runs = [run for family in runs for run in split_at_restarts(family, own_config)]
    attach(runs, rest, named, declared)
    settle_names(runs)
    grouping = Tabulator(records.sources, choices_for, line_at).tabulate(runs, lives)
    grouping.recognised = {life.source.source_id for life in lives if is_recognised(life)}
    return grouping


def _stated_names(lives: list[Life]) -> dict[int, str]:
    """Per source, the name that the run.toml beside it gives. Different names never join."""
    names = {life.source.folder: mark.value for life in lives for mark in life.marked(Mark.NAME)}
    return {x.source.source_id: names[x.source.folder] for x in lives if x.source.folder in names}


def _lives(records: Records) -> list[Life]:
    stretches, marks, settings = (
        _by_writer(records.stretches),
        _by_writer(records.marks),
        _by_writer(records.settings),
    )
    lives = []
    for source in records.sources:
        at = source.source_id
        writers = stretches.get(at, {})
        clock = clock_of(source, [stretch for mine in writers.values() for stretch in mine])
        for tag, mine in writers.items():
            said = marks.get(at, {}).get(tag, []), settings.get(at, {}).get(tag, [])
            lives += cut_lives(source, clock, mine, *said)
    return lives


def _by_writer(rows: Iterable[_Row]) -> dict[int, dict[str, list[_Row]]]:
    grouped: dict[int, dict[str, list[_Row]]] = {}
    for row in rows:
        grouped.setdefault(row.source_id, {}).setdefault(row.tag, []).append(row)
    return grouped
