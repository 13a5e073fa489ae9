"""Makes runs of the traces, dumps and responses that lie near no server log."""

import posixpath
import re

from logscope.runs.grouping.folders import folder_name, nearest_folder, upload_number
from logscope.runs.grouping.model import FileSection, RunDraft
from logscope.runs.grouping.records import Source
from logscope.runs.names import place_among_siblings
from logscope.runs.stamps import stamps_in
from logscope.sequences import grouped
from logscope_parsers.ranks import rank_label, ranks_in_file_name

_ARM_WORD = re.compile(
    r"(?<![a-z])(before|after|baseline|candidate|(?:un)?patched|old|new|fixed|o(?:n|ff)(?=[\W\d_]*$))"
    r"(?![a-z])"
)
_SERVER_OR_TIME = re.compile(
    r"(?:^|[-_])(?:pod|worker|node|replica)[-_]?\d|^(?:prefill|decode|dcgm)(?:[-_]?\d+)?$|^[-\d_T:Z]{10,}$"
)
_WITHIN_A_JOB = re.compile(r"\d+|-(?:decode|extend|prefill)\b")


def runs_without_server_log(
    sections: list[FileSection], run_folders: set[str], server_logs: list[Source]
) -> list[RunDraft]:
    """A file that is filed as a server log is, or in another night's folder, is a launch's log."""
    launched = {place_among_siblings(source.path) for source in server_logs}
    nights = {stamps_in(source.folder).masked for source in server_logs} if sections else set()

    def is_evidence(section: FileSection) -> bool:
        return (
            section.is_recognised
            or place_among_siblings(section.source.path) in launched
            or stamps_in(section.source.folder).masked in nights
        )

    def base_folder(section: FileSection) -> str:
        return nearest_folder(section.source.folder, run_folders) or section.source.folder

    by_folder = grouped(sections, base_folder)
    siblings: dict[str, list[str]] = {}
    runs = []
    for folder, files in by_folder.items():
        if folder in run_folders:
            runs.append(new_run(files, folder, None, "a folder with a run.toml"))
        elif _are_scrapes(files):
            siblings.setdefault(posixpath.dirname(folder), []).append(folder)
        elif apart := _split_by_file_name(files):
            runs += [new_run(own, folder, name, "files named apart") for name, own in apart.items()]
        elif any(section.source.root for section in files) or is_one_job(files):
            if any(map(is_evidence, files)) or _ranks(files):
                siblings.setdefault(posixpath.dirname(folder), []).append(folder)
        else:
            recognised = filter(is_evidence, files)
            alone = grouped(recognised, lambda section: section.source_id)
            runs += [
                new_run(one, folder, one[0].source.stem, "a file given alone")
                for one in alone.values()
            ]
    for parent, folders in siblings.items():
        are_siblings = len(folders) > 1 and (parent or not any(map(upload_number, folders)))
        if are_siblings and _are_one_job([by_folder[folder] for folder in folders]):
            files = [section for folder in folders for section in by_folder[folder]]
            runs.append(new_run(files, parent, None, "folders that hold parts of one job"))
        else:
            runs += [new_run(by_folder[f], f, None, "a folder with no server log") for f in folders]
    return [
        run for run in runs if run.base_folder in run_folders or any(map(is_evidence, run.others))
    ]


def new_run(files: list[FileSection], folder: str, stem: str | None, reason: str) -> RunDraft:
    name = stem or folder_name(folder) or files[0].source.stem
    by_file = stem is not None
    return RunDraft([], reason, name, base_folder=folder, named_after_file=by_file, others=files)


def _are_scrapes(files: list[FileSection]) -> bool:
    """Whether these are several files of metrics. A scrape `before` a load and one `after` it are
    a series, not two arms."""
    known = [section.source for section in files if section.is_recognised]
    several = len({source.source_id for source in known}) > 1
    return several and all(source.kind == "metrics" for source in known)


def _split_by_file_name(files: list[FileSection]) -> dict[str, list[FileSection]]:
    """Split a folder's files into runs by name. Files given alone must look like one job's."""
    known = [section for section in files if section.is_recognised]
    whole = any(section.source.root for section in files)
    if not (whole or is_one_job(files)):
        return {}
    return _split_into_arms(known, one_job=whole or len(_ranks(known)) == len(known))


def _split_into_arms(sections: list[FileSection], one_job: bool) -> dict[str, list[FileSection]]:
    """The files by run name, or nothing unless their names set them apart.

    Names such as `before` and `after` set files apart. For traces that are not known to be of
    `one_job`, so does any difference other than in rank, time or stage.
    """
    stems = {section: section.source.stem.lower() for section in sections}
    words = {section: "-".join(_ARM_WORD.findall(stem)) for section, stem in stems.items()}
    named = len(set(words.values())) > 1
    only_traces = all(section.source.kind == "trace" for section in sections)
    if not only_traces and not (named and all(words.values())):
        return {}
    if one_job and not named:
        return {}
    groups = grouped(stems, lambda one: named and words[one] or _WITHIN_A_JOB.sub("", stems[one]))
    if len(groups) < 2:
        return {}
    return {
        len(files) > 1 and named and words[files[0]] or min(x.source.stem for x in files): files
        for files in groups.values()
    }


def _ranks(sections: list[FileSection]) -> set[tuple[int, str]]:
    """The ranks that these files belong to, each with the kind of file."""
    found = set()
    for section in sections:
        source = section.source
        labels = (rank_label(rank) for summary in section.summaries for rank in summary.ranks)
        stated = [label.rank for label in labels if label.rank is not None]
        kind = source.format + re.sub(r"^[^.]*|\d", "", source.name)
        found |= {(rank, kind) for rank in stated or ranks_in_file_name(source.name)}
    return found


def is_one_job(sections: list[FileSection]) -> bool:
    ranks = {rank for rank, _ in _ranks(sections)}
    return len(ranks) > 1 and len({section.source.path for section in sections}) > 1


def _are_one_series(folder_names: list[str]) -> bool:
    """Whether folders of scrapes are named for the servers of one fleet, or for times."""
    return all(_SERVER_OR_TIME.search(name) for name in folder_names)


def _are_one_job(folders: list[list[FileSection]]) -> bool:
    """Whether the folders hold disjoint ranks, or the same ranks in different formats."""
    if _are_scrapes([section for sections in folders for section in sections]):
        return _are_one_series([posixpath.basename(one[0].source.folder) for one in folders])
    ranks = [_ranks(sections) for sections in folders]
    several = len({rank for files in ranks for rank, _ in files}) > 1
    return several and all(ranks) and len(set().union(*ranks)) == sum(map(len, ranks))
