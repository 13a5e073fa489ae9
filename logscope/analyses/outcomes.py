"""How each run ended, in one word: the column `runs.outcome`, and what `server-healthy` judges."""

import re
from collections.abc import Collection
from enum import StrEnum
from pathlib import PurePath
from typing import NamedTuple

from logscope.analyses.by_run import arm_rows
from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.classify import classifier
from logscope.analyses.incidents.events import HANG, STALL_SIGNALS, Event
from logscope.analyses.incidents.first_fault import RunIncidents, find_incidents
from logscope.analyses.incidents.hangs.values import State
from logscope.analyses.incidents.incident import Incident
from logscope.analyses.incidents.last_lines import asked_in_turn, last_lines
from logscope.analyses.incidents.start_up import has_served
from logscope.analyses.incidents.sudden_silence import sudden_restart, sudden_silence
from logscope.runs.catalog import Arm, Boot, catalog
from logscope.runs.jobs import job_of
from logscope.store.snapshot import Selection, Snapshot
from logscope.thresholds import Thresholds
from logscope_parsers.engines.vocabulary import phrase, vocabularies
from logscope_parsers.event_kinds import Kind

_FAILED_REQUESTS = (
    "every-request-failed",
    "many-requests-failed",
    "router-failed-requests",
    "health-checks-refused",
)
_NOTE = re.compile(r"(?:^|/)(?:readme|notes?|changelog|todo)(?:\.(?:md|rst|txt))?$", re.IGNORECASE)
_LEAST_FAILED_TRANSFERS = 10  # fewer are a request's bad luck, and not the server's state


class RunOutcome(StrEnum):
    OK = "ok"
    NEVER_READY = "never-ready"
    CRASHED = "crashed"
    HUNG = "hung"
    FAILING_REQUESTS = "failing-requests"
    BAD_OUTPUT = "bad-output"
    UNKNOWN = "unknown"

    @property
    def is_bad(self) -> bool:
        return self not in (RunOutcome.OK, RunOutcome.UNKNOWN)


class Ending(StrEnum):
    """Why a run has its outcome. The value is a sentence without its capital."""

    STOPPED = "the server served, and was then stopped in the ordinary way"
    STILL_SERVING = "the server was up when its log ended"
    FAULT = "the server had a fault"
    CORRUPT_RESPONSES = "the responses are corrupt"
    ACCURACY_COLLAPSED = "the accuracy of an evaluation collapsed"
    STATED = "a table of experiments says so"
    NO_SERVER_LOG = "the run holds no server log"
    STILL_LOADING = "the log ends before the server was ready"
    STOPPED_WHILE_LOADING = "the server was stopped before it was ready"
    NO_SIGN_OF_SERVING = "the log shows neither a ready line nor any work"
    POSSIBLE_STALL = "work stopped while requests were waiting, and the server may have hung"
    SUDDEN_SILENCE = "work stopped at a full batch, so the load ended at once or the server hung"
    SUDDEN_RESTART = "the server was restarted at a full batch, and logged no shutdown"
    FAULT_IN_A_NOTE = "a note beside the log quotes a fault, which may be another run's"
    OUTLIVED_FAULT = "the server went on after a fault"
    WORK_NOT_READ = "only this server's failures are read, and a hang would not show"
    MIXED_SERVERS = "the lines of several servers are mixed in one log"


class RunEnd(NamedTuple):
    outcome: RunOutcome
    ending: Ending
    incident: Incident | None = None  # the one that decided it


class _StatedOutcome(NamedTuple):
    run: str
    epoch: int | None
    outcome: str


def run_end(store: Snapshot, arm: Arm, limits: Thresholds | None = None) -> RunEnd:
    """`limits` say how many flagged responses are still no bad output."""
    found = store.whole.cached(_incidents, arm.selections)
    logged = (one for one in found.incidents if not _is_only_quoted(arm, one))
    incidents = [one for one in logged if arm.boots or not _is_of_a_client(one.root)]
    for incident in incidents:
        if outcome := _outcome_of(store, incident):
            return RunEnd(outcome, Ending.FAULT, incident)
    if _has_collapsed(store, arm):
        return RunEnd(RunOutcome.BAD_OUTPUT, Ending.ACCURACY_COLLAPSED)
    if _has_corrupt_responses(store, arm, limits or Thresholds()):
        return RunEnd(RunOutcome.BAD_OUTPUT, Ending.CORRUPT_RESPONSES)
    stated = _stated_outcome(store, arm)
    if stated and (stated.is_bad or not (arm.boots or incidents)):
        return RunEnd(stated, Ending.STATED)
    if incidents:
        return RunEnd(RunOutcome.UNKNOWN, Ending.OUTLIVED_FAULT, incidents[0])
    for stall in found.stalls:
        if stall.hang and stall.hang.state == State.POSSIBLE:
            return RunEnd(RunOutcome.UNKNOWN, Ending.POSSIBLE_STALL, stall)
    ending = _ending(store, arm)
    served = ending in (Ending.STOPPED, Ending.STILL_SERVING)
    if served and found.incidents:
        return RunEnd(RunOutcome.UNKNOWN, Ending.FAULT_IN_A_NOTE, found.incidents[0])
    return RunEnd(RunOutcome.OK if served else RunOutcome.UNKNOWN, ending)


def run_ends(store: Snapshot, runs: Collection[str] | None = None) -> dict[str, RunEnd]:
    """Of these runs, or of all. They are judged in the store's order, in which it reads fastest."""
    known = catalog(store)
    names = [name for name in known.runs if runs is None or name in runs]
    with asked_in_turn(store, names):
        return {name: run_end(store, known.arm([Selection(name)])) for name in names}


def outcome_columns(
    store: Snapshot, runs: Collection[str] | None = None
) -> dict[str, dict[str, str]]:
    """The computed columns of `runs`, by run: for these runs, or for all."""
    ends = run_ends(store, runs)
    return {
        "outcome": {run: end.outcome.value for run, end in ends.items()},
        "outcome_reason": {run: reason(end) for run, end in ends.items()},
        "job": {run: job_of(store, run).name for run in ends},
    }


def reason(end: RunEnd) -> str:
    """The name of the first fault's signature, or else a code for the ending."""
    if end.ending == Ending.FAULT and end.incident and end.incident.root.signature:
        return end.incident.root.signature.name
    return end.ending.name.lower().replace("_", "-")


def _incidents(store: Snapshot, selections: tuple[Selection, ...]) -> RunIncidents:
    return find_incidents(classifier(store), catalog(store).arm(selections))


def _is_of_a_client(fault: Event) -> bool:
    """Whether a client raised the exception, which then does not say how the server ended."""
    if fault.kind != Kind.EXCEPTION or fault.rank:
        return False
    if any(phrase("load_generator_file").search(frame.file) for frame in fault.frames):
        return True
    return "client" in PurePath(fault.path).name.lower() and not fault.engine


def _is_only_quoted(arm: Arm, incident: Incident) -> bool:
    """Whether it stands only in a README or the like, beside a server's own log."""
    events = (event for one in (incident, *incident.repeats) for event in (one.root, *one.events))
    in_notes = all(_NOTE.search(event.path) for event in events)
    return in_notes and any(not _NOTE.search(boot.path) for boot in arm.boots)


def _outcome_of(store: Snapshot, incident: Incident) -> RunOutcome | None:
    root = incident.root
    if not incident.fatal:
        transfers = sum(row.requests for row in incident.transfers)
        refused = any(e.signature and e.signature.name in _FAILED_REQUESTS for e in incident.events)
        return (
            RunOutcome.FAILING_REQUESTS if refused or transfers >= _LEAST_FAILED_TRANSFERS else None
        )
    if _came_in_start_up(store, root):
        return RunOutcome.NEVER_READY
    if _is_a_wait(root):
        return RunOutcome.HUNG
    died_first = root.kind == Kind.EXCEPTION or root.fatal
    hung = not died_first and any(map(_is_a_wait, incident.events))
    return RunOutcome.HUNG if hung else RunOutcome.CRASHED


def _came_in_start_up(store: Snapshot, fault: Event) -> bool:
    if fault.phase == "serving":
        return False
    boot = activity(store).boot(fault.boot_id)
    if boot and has_served(store, boot):
        return False
    if activity(store).is_starting(fault.run, fault.boot_id):
        return True
    return fault.phase is not None or bool(phrase("refused_start").search(fault.message))


def _is_a_wait(event: Event) -> bool:
    return event.kind in (HANG, *STALL_SIGNALS) or bool(event.signature and event.signature.in_hang)


def _stated_outcome(store: Snapshot, arm: Arm) -> RunOutcome | None:
    """What a table of experiments says of the arm. One failure among its rows decides."""
    if not store.holds("stated_outcomes"):
        return None
    rows = arm_rows(store, _StatedOutcome, "stated_results", arm)
    return max((RunOutcome(row.outcome) for row in rows), key=lambda one: one.is_bad, default=None)


def _has_collapsed(store: Snapshot, arm: Arm) -> bool:
    if not store.holds("evaluations"):
        return False
    from logscope.analyses.accuracy.collapses import collapse

    return collapse(store, arm) is not None


def _has_corrupt_responses(store: Snapshot, arm: Arm, limits: Thresholds) -> bool:
    if not store.holds("responses"):
        return False
    from logscope.analyses.corruption.rates import rate

    found = rate(store, arm)
    tolerated = (found.share or 0) <= (limits.tolerate or 0)
    return not (tolerated or found.is_within_noise(limits.noise_floor, limits.alpha))


def _ending(store: Snapshot, arm: Arm) -> Ending:
    """How a run with no fault ended."""
    if not (boots := arm.last_boots):
        return Ending.NO_SERVER_LOG
    if any(boot.ambiguous for boot in arm.boots):
        return Ending.MIXED_SERVERS
    if any(words.failures_only for boot in boots if (words := vocabularies().get(boot.engine))):
        return Ending.WORK_NOT_READ
    if sudden_silence(store, arm):
        return Ending.SUDDEN_SILENCE
    if sudden_restart(store, arm):
        return Ending.SUDDEN_RESTART

    def was_stopped(boot: Boot) -> bool:
        return bool(last_lines(store, boot.run, boot.boot_id).matching("stopping_line"))

    for boot in boots:
        if not has_served(store, boot):
            if not catalog(store).logs_its_start_up(boot):
                return Ending.NO_SIGN_OF_SERVING
            return Ending.STOPPED_WHILE_LOADING if was_stopped(boot) else Ending.STILL_LOADING
    return Ending.STOPPED if all(map(was_stopped, boots)) else Ending.STILL_SERVING
