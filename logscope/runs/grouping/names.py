"""Step 6: names runs after their folder, or after their file where a folder holds several."""

import posixpath
import re
from collections import Counter
from functools import lru_cache
from itertools import chain
from os.path import commonprefix

from logscope.runs.grouping.folders import ancestors, common_folder, folder_name, nearest_folder
from logscope.runs.grouping.model import RunDraft
from logscope.runs.grouping.records import Source
from logscope_parsers.marks import Mark

_SEPARATORS = "-_. "


def name_after_folders(runs: list[RunDraft], run_folders: set[str]) -> None:
    """Give each run its `base_folder` and a provisional name."""
    sources = {run: _naming_sources(run) for run in runs}
    folders = {run: {source.folder for source in sources[run]} for run in runs}
    runs_in = Counter(folder for own in folders.values() for folder in own)
    above_each = ({above for f in own for above in ancestors(f)} for own in folders.values())
    runs_below = Counter(chain.from_iterable(above_each))
    places = Counter(map(frozenset, folders.values()))
    for run, own in folders.items():
        base = common_folder(own)
        stems = sorted({source.stem for source in sources[run] if not source.repeats_source})
        if len(own) > 1:
            owns_folder = runs_below[base] == 1
            words = [folder_name(folder) for folder in sorted(own)]
            # In node0/before.log and node1/before.log, only the file tells the launch.
            words = stems if stems and places[frozenset(own)] > 1 else words
        else:
            as_folder = len(stems) > 1 or any(source.root for source in sources[run])
            owns_folder = runs_in[base] == 1 and (as_folder or base in run_folders)
            words = stems or [run.sources[0].stem]
        # The only launch under a run.toml is that folder's run.
        if (above := nearest_folder(base, run_folders)) and runs_below[above] == 1:
            base, owns_folder = above, True
        run.base_folder = base
        run.named_after_file = not (owns_folder and posixpath.basename(base))
        if not run.fixed_name:
            run.name = _shared_name(words) if run.named_after_file else folder_name(base)


def _naming_sources(run: RunDraft) -> list[Source]:
    """The sources that a run is named after: not those that a later upload added to it."""
    first = run.first_source
    return [source for source in run.sources if source.upload in (None, first.upload)]


def _shared_name(words: list[str]) -> str:
    """`before` for before-prefill and before-decode, or for prefill-before and decode-before."""
    if len(words) == 1:
        return words[0]
    start = commonprefix(words)
    end = commonprefix([word[::-1] for word in words])[::-1]
    start = start[: max(0, *(start.rfind(mark) for mark in _SEPARATORS))]
    end = end[min((end.index(mark) for mark in _SEPARATORS if mark in end), default=len(end)) :]
    return start.strip(_SEPARATORS) or end.strip(_SEPARATORS) or words[0]


def apply_stated_names(runs: list[RunDraft]) -> None:
    """Give a run the name in its run.toml, unless that file describes other runs too."""
    firsts = [run for run in runs if run.earlier is None]
    owners = Counter(config_file.source_id for run in firsts for config_file in run.config_files)
    for run in firsts:
        for config_file in run.config_files:
            named = config_file.marked(Mark.NAME)
            if named and not run.fixed_name and owners[config_file.source_id] == 1:
                run.name = named[-1].value or run.name
                run.base_folder, run.named_after_file = config_file.source.folder, False


def named_for(source: Source, runs: list[RunDraft]) -> list[RunDraft]:
    """The runs that a file is named for: `before.jsonl` or `before/x` beside `before.log`."""
    found = []
    for run in runs:
        origin = run.origin
        own = _words(source.path.removeprefix(origin.base_folder))
        if origin.named_after_file and _words(origin.name) <= own:
            found.append((len(_words(origin.name)), run))
    most = max((size for size, _ in found), default=0)
    return [run for size, run in found if size == most]


@lru_cache(maxsize=1 << 14)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.split(r"[-_./ ]+", text.lower()))
