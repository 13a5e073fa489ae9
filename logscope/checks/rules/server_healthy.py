"""server-healthy: did the server start, and serve until it was stopped or its log ended?"""

from logscope.analyses.outcomes import Ending, RunEnd, RunOutcome, run_end
from logscope.checks.check import Case, Check, fault_line_lost
from logscope.checks.verdict import Outcome, ReasonCode, Verdict
from logscope.prose import command
from logscope.wording import count


class Reason(ReasonCode):
    OK = "ok", Outcome.PASS
    NEVER_READY = "never-ready", Outcome.FAIL
    CRASHED = "crashed", Outcome.FAIL
    HUNG = "hung", Outcome.FAIL
    FAILING_REQUESTS = "failing-requests", Outcome.FAIL
    BAD_OUTPUT = "bad-output", Outcome.FAIL
    UNKNOWN = "unknown"


_SUMMARIES = {
    RunOutcome.NEVER_READY: "The server never became ready.",
    RunOutcome.CRASHED: "The server crashed.",
    RunOutcome.HUNG: "The server hung.",
    RunOutcome.FAILING_REQUESTS: "The server was up, but its requests failed.",
    RunOutcome.BAD_OUTPUT: "The server returned corrupt output.",
}
_TO_COLLECT = {
    Ending.NO_SERVER_LOG: "Ingest the server's log.",
    Ending.STILL_LOADING: "Ingest the log again once the server is ready, or has failed.",
    Ending.STOPPED_WHILE_LOADING: "Let the server finish starting, and ingest its log.",
    Ending.NO_SIGN_OF_SERVING: "Ingest the whole log, at level info, of a server under load.",
    Ending.SUDDEN_SILENCE: "Send the server one request, and ingest its log again.",
    Ending.SUDDEN_RESTART: "Look in dmesg and in the pod's or job's events for what stopped it.",
    Ending.WORK_NOT_READ: "Send the server a request to see whether it answers.",
    Ending.MIXED_SERVERS: "Give each server a log of its own.",
}
_SIGNS_OF_TROUBLE = (Ending.SUDDEN_RESTART, Ending.SUDDEN_SILENCE, Ending.POSSIBLE_STALL)


def _judge(case: Case) -> Verdict:
    end = run_end(case.store, case.run, case.thresholds)
    diagnose = "Read the diagnosis: " + command("diagnose", *_run_flags(case))
    if end.incident:
        from logscope.diagnosis.build_findings import FindingBuilder

        first = FindingBuilder(case.store, case.run).of_incident(end.incident)
        return case.verdict(
            Reason(end.outcome.value),
            _summary(end),
            first.next_step + " " + diagnose,
            details=[f"First fault: {first.title}.", first.quote and f"> {first.quote[:300]}"],
            evidence=first.evidence[:2],
            numbers={"warns": end.ending in _SIGNS_OF_TROUBLE},
        )
    step = "" if end.outcome == RunOutcome.OK else _TO_COLLECT.get(end.ending, diagnose)
    evidence = [boot.start() for boot in case.run.last_boots[:1]]
    return case.verdict(
        Reason(end.outcome.value),
        _summary(end),
        step,
        details=[_restarts(case) if end.outcome == RunOutcome.OK else None],
        evidence=evidence,
        numbers={"warns": end.ending in _SIGNS_OF_TROUBLE},
    )


def _restarts(case: Case) -> str | None:
    restarts = len({boot.epoch for boot in case.run.boots}) - 1
    return (
        f"It was restarted {count(restarts, 'time')}, and logged no fault."
        if restarts > 0
        else None
    )


def _summary(end: RunEnd) -> str:
    if end.outcome == RunOutcome.UNKNOWN:
        return f"The outcome is unknown, because {end.ending}."
    if end.ending == Ending.STATED:
        return f"A table of experiments gives its outcome as {end.outcome}."
    if end.ending == Ending.ACCURACY_COLLAPSED:
        return "The server was up, but its accuracy collapsed."
    return _SUMMARIES.get(end.outcome) or f"{end.ending.capitalize()}."


def _run_flags(case: Case) -> list[object]:
    return [word for selection in case.run.selections for word in ("--run", selection)]


CHECK = Check(
    question="Did the server start, and serve until it was stopped or its log ended?",
    reads=("server", "log", "dump", "responses", "evaluation", "benchmark"),
    judge=_judge,
    compares=False,
    warns=lambda verdict: verdict.numbers.get("warns") or verdict.reason == "unreadable-records",
    overturned_by=fault_line_lost,
)
