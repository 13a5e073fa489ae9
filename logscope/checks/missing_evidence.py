"""Finds the evidence that a PASS lacks and that could overturn it: files, and records in them."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from logscope.analyses import data_loss
from logscope.analyses.data_loss import Problem, SourceState
from logscope.analyses.unread_files import unread, unread_later_runs
from logscope.checks.check import Case, Check
from logscope.checks.verdict import CommonReason, Verdict
from logscope.evidence import Evidence
from logscope.runs.catalog import Arm
from logscope.sequences import grouped
from logscope.store.dimensions import UnreadFile
from logscope.wording import count

# A file with more unreadable records than this is damaged, and may have lost others unnoticed.
_MOST_LOST_SHARE = 0.01
_FEWEST_LOST_LINES = 3  # two writers that collide tear one line into two records


class Objection(NamedTuple):
    """Why a PASS is withheld, and what to do about it."""

    reason: CommonReason
    summary: str
    next_step: str
    place: Evidence | None = None


def missing_evidence(verdict: Verdict, case: Case, check: Check) -> Iterator[Objection]:
    """The run's gaps come first, then those of the baseline, if the verdict used one."""
    sides = [("run", case.run)]
    if case.baseline and verdict.baseline:
        sides.append(("baseline", case.baseline))
    for side, arm in sides:
        for file in _relevant(unread(case.store, arm), check):
            yield _unread(file, side)
        sources = sources_of(case, check, arm)
        yield from (_read_in_part(s, side) for s in sources if s.error and s.current)
        lost = lost_records(case, arm, sources)
        decisive = check.overturned_by(case, verdict, lost) if side == "run" else []
        if lost := decisive or _in_damaged_files(lost, sources):
            yield _unreadable(lost, side)


def instead_of_skip(case: Case, check: Check) -> Verdict | None:
    """The verdict of a check that a bare `verify` would skip only because input was not read."""
    if check.named_only:
        return None
    untried = case.verdict(CommonReason.UNREAD_FILE, "")
    by_share = check._replace(overturned_by=lambda case, verdict, lost: [])
    if (gap := next(missing_evidence(untried, case, by_share), None)) is None:
        return None
    return case.verdict(gap.reason, gap.summary, gap.next_step, evidence=[gap.place])


def unread_newer_run(case: Case, check: Check) -> Iterator[Objection]:
    """The newest run is judged by default, so a newer one that is unreadable must not be missed."""
    for file in _relevant(unread_later_runs(case.store, case.run), check):
        name = "/".join(PurePosixPath(file.path).parts[-2:])
        yield Objection(
            CommonReason.UNREAD_FILE,
            f"{name} may belong to a newer run, and was not read: {file.reason}.",
            "Replace or delete that file and ingest again, or name the run to judge with --run.",
            Evidence(file.path, 1, "not read"),
        )


def sources_of(case: Case, check: Check, arm: Arm) -> list[SourceState]:
    """The arm's files of the kinds that the check reads."""
    return [one for one in data_loss.sources(case.store, arm) if one.kind in _kinds(check)]


def lost_records(case: Case, arm: Arm, sources: list[SourceState]) -> list[Problem]:
    """The unreadable records, less those where a file was merely copied while it was written."""
    ids = {source.source_id for source in sources}
    problems = data_loss.problems(case.store, arm)
    return [row for row in problems if row.source_id in ids and row.is_loss and not row.at_edge]


def _kinds(check: Check) -> set[str]:
    return {"log" if kind == "server" else kind for kind in check.reads}


def _relevant(files: list[UnreadFile], check: Check) -> list[UnreadFile]:
    """Settings bear on every check, because they choose the baseline and state the config."""
    return [file for file in files if {"settings", *_kinds(check)}.intersection(file.kinds)]


def _in_damaged_files(lost: list[Problem], sources: list[SourceState]) -> list[Problem]:
    by_source = grouped(lost, lambda row: row.source_id)
    damaged = []
    for source in sources:
        rows = by_source.get(source.source_id, [])
        records = sum(row.records for row in rows)
        fewest = _FEWEST_LOST_LINES if source.kind == "log" else 1
        if records >= fewest and records > _MOST_LOST_SHARE * source.lines:
            damaged += rows
    return damaged


def _unread(file: UnreadFile, side: str) -> Objection:
    name = PurePosixPath(file.path).name
    if "settings" in file.kinds:
        return Objection(
            CommonReason.INVALID_SETTINGS,
            f"The {side}'s {name} was not read: {file.reason.rstrip('.?')}.",
            "Repair that file, and ingest it again.",
            Evidence(file.path, 1, "not read"),
        )
    return Objection(
        CommonReason.UNREAD_FILE,
        f"{name} may be part of the {side}, and was not read: {file.reason}.",
        f"Copy that file again, whole, or delete it if it is no part of the {side}. "
        "Then ingest its folder again.",
        Evidence(file.path, 1, "not read"),
    )


def _read_in_part(source: SourceState, side: str) -> Objection:
    rest = "hold a failure" if side == "run" else "change what the baseline shows"
    return Objection(
        CommonReason.READ_IN_PART,
        f"{PurePosixPath(source.path).name} was read only in part, and the rest may {rest}.",
        "Copy that file again, whole, and ingest it.",
        Evidence(source.path, max(1, source.lines), "reading stopped"),
    )


def _unreadable(lost: list[Problem], side: str) -> Objection:
    records, first = count(sum(row.records for row in lost), "record"), lost[0]
    if first.kind == "dropped" and first.is_stretch:
        return Objection(
            CommonReason.UNREADABLE_RECORDS,
            f"Lines of the {side} were lost before they were saved, and may change the verdict.",
            "Ingest another copy of the server's whole output, or repeat the run.",
            Evidence(first.path, first.line_no, first.message),
        )
    return Objection(
        CommonReason.UNREADABLE_RECORDS,
        f"{records} of the {side} could not be read, and may change the verdict.",
        "Ingest the file as it was written, not cut, wrapped or pasted from a terminal. "
        "If it was written so, repeat the run.",
        Evidence(first.path, first.line_no, first.message),
    )
