"""Accounts for all evidence behind any verdict: notes what is amiss, and withholds a PASS that it
could overturn."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from logscope.analyses import data_loss
from logscope.analyses.unread_files import unread
from logscope.checks.check import Case, Check
from logscope.checks.missing_evidence import (
    Objection,
    missing_evidence,
    sources_of,
    unread_newer_run,
)
from logscope.checks.repeated_evidence import repeated_evidence
from logscope.checks.verdict import Outcome, Verdict
from logscope.evidence import Evidence
from logscope.prose import cite, command
from logscope.runs.catalog import catalog
from logscope.wording import count, listing
from logscope_parsers.versions import MASKERS, PARSERS


def with_caveats(verdict: Verdict, case: Case, check: Check) -> Verdict:
    if not verdict.baseline:  # a check may set aside a baseline that was only picked
        case = case._replace(baseline=None)
    notes = dict.fromkeys([*_reading_notes(case, check), *_left_out(case)])
    verdict = replace(verdict, details=(*verdict.details, *notes))
    if verdict.verdict != Outcome.PASS:
        return verdict
    objections = [*missing_evidence(verdict, case, check), *repeated_evidence(case, check)]
    if not case.run_named:
        objections += unread_newer_run(case, check)
    return _withheld(verdict, objections[0]) if objections else verdict


def _reading_notes(case: Case, check: Check) -> Iterator[str]:
    """Say what was not read, or was read twice, whether or not it changes the verdict."""
    arms = [case.run, case.baseline] if case.baseline else [case.run]
    sources = [source for arm in arms for source in sources_of(case, check, arm)]
    if files := [PurePosixPath(file.path).name for arm in arms for file in unread(case.store, arm)]:
        yield f"{listing(dict.fromkeys(files), most=3)} could not be read."
    for source in sources:
        if source.error:
            yield f"Reading of {PurePosixPath(source.path).name} stopped early: {source.error}."
    ids = {source.source_id for source in sources}
    problems = [row for row in data_loss.problems(case.store, case.run) if row.source_id in ids]
    if torn := [row for row in problems if row.is_unreadable]:
        records = count(sum(row.records for row in torn), "record")
        first = cite(Evidence(torn[0].path, torn[0].line_no, ""))
        yield f"{records} could not be read; the first is " + first + "."
    for row in problems:
        if row.kind == "repeated":
            yield "From " + cite(Evidence(row.path, row.line_no, "")) + f" on, {row.message}."
    logs = (source for source in sources if source.kind == "log")
    if any(s.parser_version < PARSERS or s.masker_version < MASKERS for s in logs):
        yield "An older release parsed these logs: run " + command("ingest", "--reparse")


def _left_out(case: Case) -> Iterator[str]:
    """Say what was not judged, where a reader may assume that it was."""
    if window := case.store.window:
        yield f"Only the time {window} was read, baselines included."
    known = catalog(case.store)
    for name, epoch in case.run.selections:
        if not case.run_named and (other := known.paired_by_name.get(name)):
            yield f"{other} is no older, but is named as a baseline. To judge it, give --run."
        if not epoch and (later := known.successor(name)) and not case.run.holds(later, None):
            yield f"{name} restarted with another config as {later}, which is not judged here."


def _withheld(verdict: Verdict, objection: Objection) -> Verdict:
    return replace(
        verdict,
        verdict=Outcome.INCONCLUSIVE,
        reason=str(objection.reason),
        summary=objection.summary,
        details=("Otherwise: " + verdict.summary, *verdict.details),
        evidence=(*filter(None, [objection.place]), *verdict.evidence),
        next_step=objection.next_step,
    )
