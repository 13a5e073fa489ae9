"""Groups sources into boots and runs.

It is a pure function of small stored tables (`records`), run at every commit, so a rename, a late
second node or a `--run` never rewrites a fact. Read `model` first, then the steps:

1. `lives` cuts each file where a server starts.
2. `boots` joins those parts into boots, with `processes` where a wrapper tags each process.
3. `runs` puts boots that belong together into one run.
4. `restarts` numbers a run's epochs, and begins NAME#2 where the config changed.
5. `other_files` adds the traces, dumps and responses; `serverless` makes runs of those that lie
   near no server log, and `notes` hands out the settings files.
6. `names` names the runs.
7. `tables` writes it all down as rows, with each boot's `config`.
"""

from logscope.runs.grouping.boots import join_boots
from logscope.runs.grouping.config import as_settings, chosen, logged_settings, resolve
from logscope.runs.grouping.lives import cut_lives
from logscope.runs.grouping.model import Boot, Life, Named
from logscope.runs.grouping.names import find_homes, settle_names
from logscope.runs.grouping.notes import former_names
from logscope.runs.grouping.other_files import attach
from logscope.runs.grouping.records import Choice, Records
from logscope.runs.grouping.restarts import split_at_restarts
from logscope.runs.grouping.runs import group_boots
from logscope.runs.grouping.tables import Grouping, Tabulator
from logscope.runs.grouping.tables.spans import LineAt
from logscope_parsers.marks import Mark

__all__ = ["Grouping", "group"]


def group(records: Records, line_at: LineAt) -> Grouping:
    lives = cut_lives(records)
    lasts = {life.source.source_id: life for life in sorted(lives, key=lambda x: x.first_line)}
    choices: dict[int, list[Choice]] = {}
    for choice in records.choices:
        choices.setdefault(choice.source_id, []).append(choice)

    def choices_for(some: list[Life]) -> list[Choice]:
        return chosen(some, choices, lasts)

    def own_config(boot: Boot) -> dict[str, str]:
        return resolve([*logged_settings(boot), *as_settings(choices_for(boot.lives))]).values

    named = {choice.source_id: choice.value for choice in records.choices if choice.key is None}
    declared = {source.folder for source in records.sources if source.format == "run.toml"}
    boots, rest = join_boots(lives, _stated_names(lives) | named)
    named_boots = {b: Named(c.value) for b in boots for c in choices_for(b.lives) if c.key is None}
    runs = group_boots(boots, former_names(boots, rest) | named_boots, declared)
    find_homes(runs, declared)
    runs = [run for family in runs for run in split_at_restarts(family, own_config)]
    attach(runs, rest, named, declared)
    settle_names(runs)
    grouping = Tabulator(records.sources, choices_for, line_at).tabulate(runs, lives)
    grouping.recognised = {life.source.source_id for life in lives if life.is_recognised}
    return grouping


def _stated_names(lives: list[Life]) -> dict[int, str]:
    """Per source, the name that the run.toml beside it gives. Different names never join."""
    names = {life.source.folder: mark.value for life in lives for mark in life.marked(Mark.NAME)}
    return {x.source.source_id: names[x.source.folder] for x in lives if x.source.folder in names}
