"""Step 5: gives every file that is no server log to the nearest run above it, or to a new one."""

from logscope.runs.grouping.folders import ancestors
from logscope.runs.grouping.model import Life, Run
from logscope.runs.grouping.names import named_for
from logscope.runs.grouping.notes import share_notes
from logscope.runs.grouping.serverless import own_run, serverless_runs
from logscope_parsers.marks import Mark

_SAME_TIME_S = 60


def attach(runs: list[Run], rest: list[Life], named: dict[int, str], declared: set[str]) -> None:
    """Add `rest` to the runs' `others` and `notes`, and append the runs that they make."""
    of_source = {life.source.source_id: run for run in runs for life in run.lives}
    by_folder = _by_folder(runs, declared)
    loose: list[Life] = []
    called: list[Life] = []
    tabled: list[Life] = []
    placed: dict[int, Run] = {}  # all tags of one file go where its first does
    for life in sorted(rest, key=lambda life: (life.source.source_id, not life.is_recognised)):
        source = life.source
        if source.source_id in of_source:
            of_source[source.source_id].others.append(life)
        elif life.marked(Mark.RUN):
            tabled.append(life)
        elif source.source_id in named:
            called.append(life)
        elif not life.is_note:
            near = _nearest(life, by_folder)
            owner = placed.get(source.source_id) or _owner(life, near)
            if near and not owner and life.is_recognised:
                runs.append(
                    owner := own_run([], source.folder, source.stem, "matches no launch beside it")
                )
            if owner:
                placed[source.source_id] = owner
                owner.others.append(life)
            elif not near:
                loose.append(life)
    runs += serverless_runs(loose, declared)
    by_name: dict[str, list[Run]] = {}
    for run in runs:
        by_name.setdefault(run.name, []).append(run)
    for life in called:
        run = _called(runs, by_name, named[life.source.source_id], "named with --run")
        (run.notes if life.is_note else run.others).append(life)
    for life in tabled:
        name = life.marked(Mark.RUN)[0].value
        _called(runs, by_name, name, f"a row of {life.source.name}", any_name=True).others.append(
            life
        )
    unowned = {life.source.source_id for life in rest} - of_source.keys() - named.keys()
    share_notes(runs, [life for life in rest if life.is_note and life.source.source_id in unowned])


def _called(
    runs: list[Run], by_name: dict[str, list[Run]], name: str, reason: str, any_name: bool = False
) -> Run:
    """The one run of this name, which is made if need be. A folder's run will do for a trace."""
    alike = by_name.setdefault(name, [])
    found = [run for run in alike if run.fixed_name or any_name] or alike
    if len(found) == 1:
        return found[0]
    runs.append(Run([], reason, name, fixed_name=True))
    alike.append(runs[-1])
    return runs[-1]


def _by_folder(runs: list[Run], declared: set[str]) -> dict[str, list[Run]]:
    by_folder: dict[str, list[Run]] = {folder: [] for folder in declared}
    for run in runs:
        origin = run.origin
        folders = {life.source.folder for life in run.lives}
        for folder in folders | (set() if origin.by_stem else {origin.home}):
            by_folder.setdefault(folder, []).append(run)
    below: dict[str, list[Run]] = {}
    for run in runs:
        for folder in declared.intersection(ancestors(run.origin.home)):
            below.setdefault(folder, []).append(run)
    for folder, held in below.items():
        if not by_folder[folder] and len({run.origin for run in held}) == 1:
            by_folder[folder] = held
    return by_folder


def _nearest(life: Life, by_folder: dict[str, list[Run]]) -> list[Run]:
    for folder in ancestors(life.source.folder):
        if folder in by_folder:
            # The folder of a log that was given alone does not claim what lies deeper.
            if folder == life.source.folder:
                return by_folder[folder]
            return [run for run in by_folder[folder] if any(s.root for s in run.sources)]
    return []


def _owner(life: Life, near: list[Run]) -> Run | None:
    runs = (named_for(life.source, near) or near) if len(near) > 1 else near
    if len(runs) > 1:
        timely = [run for run in runs if run.period.near(life.period, 0)]
        timely = timely or [run for run in runs if run.period.near(life.period, _SAME_TIME_S)]
        one_origin = len({run.origin for run in runs}) == 1
        # Rows that straddle a change of config go to the earlier run: the later cannot pass on them.
        runs = timely[:1] if one_origin else timely
    return runs[0] if len(runs) == 1 else None
