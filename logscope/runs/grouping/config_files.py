"""Decides which runs and boots a run.toml, an environment file or a bare launch command describes.

When such a file is edited for a restart, the store keeps its old revision: `current` is false, and
`last_ts` is the time until which it applied. Boots that began by then keep its settings.
"""

import posixpath
from datetime import datetime

from logscope.runs.grouping.folders import ancestors, nearest_folder
from logscope.runs.grouping.model import BootDraft, FileSection, RunDraft, RunName
from logscope.runs.grouping.names import named_for
from logscope.sequences import grouped
from logscope_parsers.marks import Mark

SURROUNDINGS_ALONE = "surroundings with no server log"


def in_force(sections: list[FileSection], boot: BootDraft | None) -> list[FileSection]:
    """The sections, without the revisions of config files that apply to other boots."""
    first = boot and boot.period.first
    began = boot.primary.clock.printed(first) if boot and first else datetime.max
    held: dict[str, int] = {}
    old = {section for section in sections if _is_old_revision(section)}
    for source in sorted((section.source for section in old), key=lambda s: s.source_id):
        if source.last_ts and began <= source.last_ts:
            held.setdefault(source.path, source.source_id)
    return [
        section
        for section in sections
        if held.get(section.source.path) == (section.source_id if section in old else None)
    ]


def former_names(boots: list[BootDraft], sections: list[FileSection]) -> dict[BootDraft, RunName]:
    """The boots that an earlier revision of run.toml named differently from the current one."""
    edited = {section.source.folder for section in sections if _is_old_revision(section)}
    run_files = (section for section in sections if section.source.format == "run.toml")
    revisions = grouped(run_files, lambda section: section.source.folder)
    names = {}
    for boot in boots:
        folder = nearest_folder(boot.primary.source.folder, edited)
        near = revisions.get(folder, []) if folder else []
        then, now = (_name(in_force(near, at)) for at in (boot, None))
        if then and then != now:
            names[boot] = RunName(then, "named by an earlier run.toml")
    return names


def _name(sections: list[FileSection]) -> str | None:
    return next((mark.value for section in sections for mark in section.marked(Mark.NAME)), None)


def _is_old_revision(section: FileSection) -> bool:
    return section.source.kind == "settings" and not section.source.current


def assign_config_files(runs: list[RunDraft], config_files: list[FileSection]) -> None:
    """Give each config file to the runs in its folder or, if there are none, to those below.

    A run.toml that describes no run makes one: its server may have died before it wrote a line.
    So do a pod's description and the like, which then give that run its config.
    """
    within: dict[str, list[RunDraft]] = {}
    below: dict[str, list[RunDraft]] = {}
    for run in runs:
        origin = run.origin
        mine = {section.source.folder for section in run.sections or run.others}
        named_after = {origin.base_folder} - {""} if not origin.named_after_file else set()
        for folder in mine | named_after:
            within.setdefault(folder, []).append(run)
        for folder in {above for held in mine for above in ancestors(held)}:
            below.setdefault(folder, []).append(run)
    for file in sorted(config_files, key=lambda x: (x.source.path.count("/"), x.source.current)):
        folder = file.source.folder
        served = within.get(folder) or below.get(folder) or []
        if not served and (above := nearest_folder(folder, within)):
            served = within[above]
        if not served and file.source.format == "run.toml":
            name = posixpath.basename(folder) or file.source.stem
            served = within[folder] = [
                RunDraft([], "a folder with a run.toml", name, base_folder=folder)
            ]
            runs += served
        elif not served and file.only_surroundings and not file.source.lists_requirements:
            name = posixpath.basename(folder) if file.source.root else file.source.stem
            served = within[folder] = [RunDraft([], SURROUNDINGS_ALONE, name, base_folder=folder)]
            runs += served
        for run in named_for(file.source, served) or served:
            run.config_files.append(file)
    for run in runs:
        boots: list[BootDraft | None] = [*run.boots] or [None]
        used = {config_file for boot in boots for config_file in in_force(run.config_files, boot)}
        run.config_files = [config_file for config_file in run.config_files if config_file in used]
    # An old revision of a run.toml describes only boots, so it makes no run by itself.
    runs[:] = [run for run in runs if run.boots or run.others or run.config_files]
