"""Step 5: gives every file that is no server log to the nearest run above it, or to a new one."""

from logscope.runs.grouping.config_files import assign_config_files
from logscope.runs.grouping.folders import ancestors, nearest_folder
from logscope.runs.grouping.model import BootDraft, FileSection, RunDraft
from logscope.runs.grouping.names import named_for
from logscope.runs.grouping.without_server_log import (
    is_one_job,
    new_run,
    runs_without_server_log,
)
from logscope.runs.names import job_name, names_a_baseline, names_a_candidate
from logscope.sequences import grouped
from logscope_parsers.marks import Mark
from logscope_parsers.ranks import rank_in_file_name

_SAME_TIME_S = 60
_DAY_S = 86_400
_OF_NO_LAUNCH = "a file of no launch beside it"
_RunsBy = dict[str, list[RunDraft]]


def attach_other_files(
    runs: list[RunDraft],
    rest: list[FileSection],
    named: dict[int, str],
    run_folders: set[str],
    behind: dict[FileSection, list[BootDraft]],
) -> None:
    """Add `rest` to the runs' `others` and `config_files`, and append the runs that they make.

    A router's log goes with the servers that are `behind` it, wherever it lies.
    """
    of_source = {section.source_id: run for run in runs for section in run.sections}
    by_folder = _by_folder(runs, run_folders)
    unattached: list[FileSection] = []
    named_by_user: list[FileSection] = []
    table_rows: list[FileSection] = []
    of_ranks: dict[RunDraft, list[FileSection]] = {}  # of no launch, by the first that is near
    placed: dict[int, RunDraft] = {}  # all tags of one file go where its first does
    for section in sorted(rest, key=lambda section: (section.source_id, not section.is_recognised)):
        source = section.source
        if source.source_id in of_source:
            of_source[source.source_id].others.append(section)
        elif section.marked(Mark.RUN):
            table_rows.append(section)
        elif source.source_id in named:
            named_by_user.append(section)
        elif not section.is_config_file:
            served = (of_source[boot.primary.source_id] for boot in behind.get(section, []))
            near = list(dict.fromkeys(served)) or _nearest(section, by_folder)
            owner = placed.get(source.source_id) or _owner(section, near)
            if source.source_id not in placed and _is_unstarted_candidate(section, near):
                owner = new_run([], source.folder, source.stem, "a log named as a candidate")
                runs.append(owner)
            elif near and not owner and _is_of_one_rank(section):
                of_ranks.setdefault(near[0], []).append(section)
            elif near and not owner and section.is_recognised:
                owner = new_run([], source.folder, source.stem, _OF_NO_LAUNCH)
                runs.append(owner)
            if owner:
                placed[source.source_id] = owner
                owner.others.append(section)
            elif not near:
                unattached.append(section)
    server_logs = [section.source for run in runs for section in run.sections]
    runs += runs_without_server_log(unattached, run_folders, server_logs)
    runs += [run for sections in of_ranks.values() for run in _runs_of_ranks(sections)]
    by_name = grouped(runs, lambda run: run.name)
    for section in named_by_user:
        run = _run_named(runs, by_name, named[section.source_id], "named with --run")
        (run.config_files if section.is_config_file else run.others).append(section)
    for section in table_rows:
        name, reason = section.marked(Mark.RUN)[0].value, f"a row of {section.source.name}"
        _run_named(runs, by_name, name, reason, any_name=True).others.append(section)
    unowned = {section.source_id for section in rest} - of_source.keys() - named.keys()
    config_files = [one for one in rest if one.is_config_file and one.source_id in unowned]
    assign_config_files(runs, config_files)


def _is_of_one_rank(section: FileSection) -> bool:
    source = section.source
    is_ranks_log = source.kind == "log" and rank_in_file_name(source.name) is not None
    return source.kind == "dump" or is_ranks_log


def _runs_of_ranks(sections: list[FileSection]) -> list[RunDraft]:
    """The dumps and logs of several ranks stay together, as a suspect shows only by comparing them."""
    if is_one_job(sections):
        return runs_without_server_log(sections, set(), [])
    return [
        new_run(own, own[0].source.folder, own[0].source.stem, _OF_NO_LAUNCH)
        for own in grouped(sections, lambda section: section.source_id).values()
        if any(section.is_recognised for section in own)
    ]


def _is_unstarted_candidate(section: FileSection, near: list[RunDraft]) -> bool:
    """Whether this is `after.log`, with no server's line in it, beside the server log `before.log`."""
    source = section.source
    if source.kind != "log" or not names_a_candidate(source.stem):
        return False
    logs = {one.source.name for run in near for one in run.sections}
    alike = [name for name in logs if job_name(name) == job_name(source.name)]
    return bool(alike) and all(map(names_a_baseline, alike))


def _run_named(
    runs: list[RunDraft], by_name: _RunsBy, name: str, reason: str, any_name: bool = False
) -> RunDraft:
    """Find or create the only run of this name. A run that is named after its folder also counts."""
    alike = by_name.setdefault(name, [])
    found = [run for run in alike if run.fixed_name or any_name] or alike
    if len(found) == 1:
        return found[0]
    runs.append(RunDraft([], reason, name, fixed_name=True))
    alike.append(runs[-1])
    return runs[-1]


def _by_folder(runs: list[RunDraft], run_folders: set[str]) -> _RunsBy:
    by_folder: _RunsBy = {folder: [] for folder in run_folders}
    for run in runs:
        origin = run.origin
        folders = {section.source.folder for section in run.sections}
        for folder in folders | (set() if origin.named_after_file else {origin.base_folder}):
            by_folder.setdefault(folder, []).append(run)
    below: _RunsBy = {}
    for run in runs:
        for folder in run_folders.intersection(ancestors(run.origin.base_folder)):
            below.setdefault(folder, []).append(run)
    for folder, held in below.items():
        if not by_folder[folder] and len({run.origin for run in held}) == 1:
            by_folder[folder] = held
    return by_folder


def _nearest(section: FileSection, by_folder: _RunsBy) -> list[RunDraft]:
    folder = nearest_folder(section.source.folder, by_folder)
    runs = by_folder[folder] if folder else []
    if folder == section.source.folder:
        return runs
    # The folder of a log that was given alone does not claim what lies deeper.
    return [run for run in runs if any(source.root for source in run.sources)]


def _owner(section: FileSection, near: list[RunDraft]) -> RunDraft | None:
    near = [run for run in near if not _routed_at_another_time(section, run)]
    runs = (named_for(section.source, near) or near) if len(near) > 1 else near
    if len(runs) > 1:
        timely = [run for run in runs if run.period.near(section.period, 0)]
        timely = timely or [run for run in runs if run.period.near(section.period, _SAME_TIME_S)]
        one_origin = len({run.origin for run in runs}) == 1
        # Rows that straddle a change of config go to the earlier run: the later cannot pass on them.
        runs = timely[:1] if one_origin else timely
    return runs[0] if len(runs) == 1 else None


def _routed_at_another_time(section: FileSection, run: RunDraft) -> bool:
    """Whether this is a router's log that no time zone brings near the run."""
    if not any(summary.request_ids for summary in section.summaries):
        return False
    is_dated = not any(one.clock.yearless for one in (section, *run.sections))
    return is_dated and (run.period.gap_s(section.period) or 0) > _DAY_S
