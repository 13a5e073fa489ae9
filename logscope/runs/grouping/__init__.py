"""Groups sources into boots and runs.

Grouping is a pure function of small stored tables (`records`). It runs at every commit, so a rename,
a late second node or a `--run` never rewrites a fact. A commit gives it only the sources that the
change can affect, which it finds by their `dependencies`. Read `model` first, then the steps:

1. `sections` cuts each file where a server starts.
2. `boots` joins the sections into boots, with `processes` where a wrapper tags each process.
3. `runs` puts boots that belong together into one run, also those with `shared_requests`.
4. `restarts` numbers a run's epochs, and begins NAME#2 where the config changed.
5. `other_files` adds the traces, dumps and responses; `without_server_log` makes runs of those that
   lie near no server log, and `config_files` assigns run.toml and environment files.
6. `names` names the runs, and `unique_names` tells namesakes apart.
7. `tables` turns the result into rows, with each boot's `config`.
"""

from dataclasses import dataclass
from functools import partial

from logscope.runs.grouping.boots import join_boots
from logscope.runs.grouping.config import as_settings, logged_settings, overrides_in_force, resolve
from logscope.runs.grouping.config_files import former_names
from logscope.runs.grouping.dependencies import Dependency, find_dependencies
from logscope.runs.grouping.model import BootDraft, FileSection, RunDraft, RunName
from logscope.runs.grouping.names import apply_stated_names, name_after_folders
from logscope.runs.grouping.other_files import attach_other_files
from logscope.runs.grouping.records import GroupingInput, Source, given_run_names
from logscope.runs.grouping.restarts import split_at_restarts
from logscope.runs.grouping.runs import group_boots
from logscope.runs.grouping.sections import cut_sections
from logscope.runs.grouping.shared_requests import shared_requests
from logscope.runs.grouping.tables import Grouping, OverridesFor, RowBuilder
from logscope.runs.grouping.tables.spans import LineAt
from logscope.runs.grouping.unique_names import NameClaim, claim
from logscope.sequences import grouped
from logscope_parsers.marks import Mark

__all__ = ["Draft", "Grouping", "group"]


@dataclass
class Draft:
    """Grouped sources. Their runs' names depend on the rest of the store, and are still claims."""

    sources: list[Source]
    sections: list[FileSection]
    runs: list[RunDraft]
    claims: list[NameClaim]  # one for each run
    dependencies: list[Dependency]
    overrides_for: OverridesFor

    def tabulate(self, names: list[str], line_at: LineAt) -> Grouping:
        for run, name in zip(self.runs, names, strict=True):
            run.name = name
        builder = RowBuilder(self.sources, self.overrides_for, line_at)
        grouping = builder.tabulate(self.runs, self.sections)
        grouping.recognised = {one.source_id for one in self.sections if one.is_recognised}
        return grouping


def group(records: GroupingInput) -> Draft:
    sections = cut_sections(records)
    by_line = sorted(sections, key=lambda section: section.first_line)
    last_sections = {section.source_id: section for section in by_line}
    by_source = grouped(records.user_overrides, lambda override: override.source_id)
    overrides_for = partial(overrides_in_force, by_source, last_sections)

    def own_config(boot: BootDraft) -> dict[str, str]:
        return resolve([*logged_settings(boot), *as_settings(overrides_for(boot.sections))]).values

    named = given_run_names(records.user_overrides)
    run_folders = {source.folder for source in records.sources if source.format == "run.toml"}
    stated_or_named = _stated_names(sections) | named
    boots, rest = join_boots(sections, stated_or_named)
    named_boots = former_names(boots, rest) | {
        boot: RunName(override.value)
        for boot in boots
        for override in overrides_for(boot.sections)
        if override.key is None
    }
    shared = shared_requests(boots, rest, own_config)
    runs = group_boots(boots, named_boots, run_folders, shared.pairs)
    name_after_folders(runs, run_folders)
    runs = [run for unsplit in runs for run in split_at_restarts(unsplit, own_config)]
    attach_other_files(runs, rest, named, run_folders, shared.behind)
    unnamed = [boot for boot in boots if boot not in named_boots]
    needs = find_dependencies(records, boots, rest, runs, stated_or_named, unnamed)
    apply_stated_names(runs)
    return Draft(records.sources, sections, runs, list(map(claim, runs)), needs, overrides_for)


def _stated_names(sections: list[FileSection]) -> dict[int, str]:
    """The name that the run.toml beside each source gives. Differently named logs never join."""
    names = {
        section.source.folder: mark.value
        for section in sections
        for mark in section.marked(Mark.NAME)
    }
    return {x.source_id: names[x.source.folder] for x in sections if x.source.folder in names}
