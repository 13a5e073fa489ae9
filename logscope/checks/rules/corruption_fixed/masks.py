"""The ways in which a clean candidate may only hide the bug."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from logscope.analyses.capture import LIGHTER, Capture, capture, largest
from logscope.analyses.corruption.rates import Rate
from logscope.analyses.hangs.endings import crash
from logscope.analyses.load import batch_load
from logscope.checks.check import Case
from logscope.checks.more_load import more_load
from logscope.checks.rules import capture_preserved
from logscope.checks.verdict import Outcome
from logscope.evidence import Evidence
from logscope.runs.catalog import Arm, catalog
from logscope.runs.settings import UNSET, Difference, changes, model_name
from logscope.wording import command, count

_MOST_ERRORS = 0.1  # of the requests
_TURNS_OFF = re.compile(r"(disable|no)_(decode_)?(cuda_?)?graphs?|(enforce_)?eager(_mode)?")
_TURNS_ON = re.compile(r"(use_|enable_)?(cuda_?)?graphs?(_mode|_replay|_enabled)?")
_LOAD = re.compile(r"(client_|max_)?concurrency|concurrent(_requests)?|batch(_size)?|bs|clients")
_CEILING = re.compile(r"(cuda_?)?graph_max_(bs|batch_size)(_decode)?|max_cudagraph_capture_size")
_MOST_RUNNING = ("max_running_requests", "max_num_seqs", "max_batch_size")
_OFF = ("false", "0", "off", "no", "none", "disabled", "eager")


class Mask(NamedTuple):
    why: str  # completes "The bug may only be hidden: "
    next_step: str
    evidence: tuple[Evidence, ...] = ()


def masks(case: Case, now: Rate, before: Rate) -> Iterator[Mask]:
    graphs, earlier = capture(case.store, now.arm), capture(case.store, before.arm)
    found = (
        _lost_capture(case, graphs, earlier),
        _lighter(case, now, before),
        _other_kind(now, before),
        _errors(now, before),
        _crashed(case),
        _unreadable(now),
        _unrelated(case, now, before),
    )
    return filter(None, found)


def shows_graphs(case: Case, arm: Arm) -> bool:
    return bool(capture(case.store, arm).ceiling)


def _is_eager(one: Capture) -> bool:
    served = {row.cuda_graph for row in one.rows if not row.warm_up} - {None}
    return one.disabled or served == {False}


def _lost_capture(case: Case, now: Capture, before: Capture) -> Mask | None:
    step = "Keep graphs as the baseline had them, and turn off one other feature instead."
    if _is_eager(before):
        return None
    if _is_eager(now):
        eager = [row.first("eager") for row in now.rows if row.cuda_graph is False][:1]
        evidence = eager or [Evidence(b.mode_path, b.mode_line_no, "graphs off") for b in now.boots]
        return Mask("graph capture was lost (every step ran eagerly)", step, tuple(evidence))
    known = catalog(case.store)
    for change in changes(known.config(before.arm), known.config(now.arm)):
        if _graphs_off(change.key, change.b) and not _graphs_off(change.key, change.a):
            return Mask(f"graph capture was lost ({change})", step)
        if not (now.ceiling and before.ceiling) and _lowers_ceiling(change, before.load):
            return Mask(f"graph capture was lost at some sizes ({change})", step)
    if not before.ceiling or not (now.rows or now.boots):
        return None
    # Only the sizes at which the baseline replayed a graph can have drawn the bug out.
    limit = largest(row for row in before.rows if row.cuda_graph) or before.ceiling
    asked = case._replace(thresholds=replace(case.thresholds, max_bs=limit))
    judge = capture_preserved.CHECK.judge
    if (lost := judge(asked)).verdict != Outcome.FAIL:
        return None
    same = (now.ceiling or 0) >= limit
    if same and judge(asked._replace(run=before.arm, baseline=None)).verdict == Outcome.FAIL:
        return None
    look = command("verify", "capture-preserved", "--run", now.arm.selections[0])
    why = f"graph capture was lost at sizes up to {limit}, where the baseline had it"
    return Mask(why, f"{step} See: {look}", lost.evidence[:2])


def _number(value: str | None) -> int | None:
    return int(value) if value and value.isdecimal() and len(value) < 10 else None


def _lowers_ceiling(change: Difference, served: int | None) -> bool:
    """Where no log shows what was captured, a limit that is newly set may be a lower one."""
    if not _CEILING.fullmatch(change.key.lower()) or (limit := _number(change.b)) is None:
        return False
    return limit < min(filter(None, (_number(change.a), served)), default=limit + 1)


def _graphs_off(key: str, value: str | None) -> bool:
    is_off = str(value).lower() in _OFF
    if _TURNS_OFF.fullmatch(key.lower()):
        return not is_off and value != UNSET
    return bool(_TURNS_ON.fullmatch(key.lower())) and is_off


def _concurrency(case: Case, one: Rate) -> int | None:
    """As its responses state it; else as its config does, under any of the usual names."""
    stated = (
        _number(value.text)
        for key, value in sorted(catalog(case.store).config(one.arm).items())
        if _LOAD.fullmatch(key.lower())
    )
    return one.concurrency or min(filter(None, stated), default=None)


def _most_running(case: Case, one: Rate) -> int | None:
    config = catalog(case.store).config(one.arm)
    return next((_number(config[key].text) for key in _MOST_RUNNING if key in config), None)


def loads(case: Case, now: Rate, before: Rate) -> list[tuple[str, int, int]]:
    """Each measure of load that both arms have: its name, the candidate's, the baseline's."""
    sizes = [batch_load(case.store, one.arm) for one in (now, before)]
    failed_at = before.where(lambda row: bool(row.corrupt))
    stated = [_concurrency(case, now), _concurrency(case, failed_at)]
    measures = {"batch size (95th percentile)": sizes, "concurrency": stated}
    if not all(sizes):
        caps = [_most_running(case, one) for one in (now, before)]
        if caps[0] and caps[0] != caps[1]:
            theirs = min(filter(None, (caps[1], sizes[1], stated[1])), default=None)
            measures["a limit on running requests of"] = [caps[0], theirs]
    return [(name, mine, theirs) for name, (mine, theirs) in measures.items() if mine and theirs]


def _lighter(case: Case, now: Rate, before: Rate) -> Mask | None:
    for name, mine, theirs in loads(case, now, before):
        if mine < LIGHTER * theirs:
            step = more_load(case.store, now.arm, concurrency=_concurrency(case, before) or theirs)
            return Mask(f"the load was lighter, at {name} {mine:,} against {theirs:,}", step)
    return None


def _other_kind(now: Rate, before: Rate) -> Mask | None:
    if any(row.unseen for row in now.rows):
        return None
    if any(row.corrupt_calls for row in before.rows) and not any(row.tools for row in now.rows):
        why = "the baseline failed in tool calls, and this run made none"
        return Mask(why, "Send the baseline's requests, with their tools, and ingest again.")
    checked = any(row.known or row.labelled for row in now.rows)
    if set(before.by_detector) == {"known_answer"} and not checked:
        why = "only known answers showed the baseline's corruption, and this run has none"
        return Mask(why, "Add `expected` to its responses, and ingest again.")
    return None


def _errors(now: Rate, before: Rate) -> Mask | None:
    def share(one: Rate) -> float:
        return one.errors / (one.errors + one.responses)

    if share(now) - share(before) <= _MOST_ERRORS:
        return None
    why = f"{now.errors:,} of {count(now.errors + now.responses, 'request')} failed outright"
    return Mask(why, f"Find out why they fail: {command('diagnose')}")


def _crashed(case: Case) -> Mask | None:
    """Memory that gave garbage before may now give a fault."""
    if not (died := crash(case.store, case.run)):
        return None
    step = f"Find the cause: {command('diagnose', '--run', died.run)}"
    return Mask("the server crashed", step, (died.place("the crash"),))


def _unreadable(now: Rate) -> Mask | None:
    """Garbage is apt to break the very record that holds it."""
    if not now.first_unreadable or now.unreadable <= _MOST_ERRORS * (
        now.unreadable + now.responses
    ):
        return None
    why = f"{now.unreadable:,} of {count(now.unreadable + now.responses, 'record')} cannot be read"
    return Mask(why, "Save the responses again, whole, and ingest them.", (now.first_unreadable,))


def other_model(now: Rate, before: Rate) -> str | None:
    """`old -> new`, if the two are known to differ. Logs outrank the alias in a response."""
    new, old = now.arm.models, before.arm.models
    if not (new and old) and now.model and before.model:
        new, old = {model_name(now.model)}, {model_name(before.model)}
    return f"{min(old)} -> {min(new)}" if new and old and new.isdisjoint(old) else None


def _unrelated(case: Case, now: Rate, before: Rate) -> Mask | None:
    if case.baseline_named or not (models := other_model(now, before)):
        return None
    step = "If the change of model is the fix, name the baseline with --baseline."
    return Mask(f"the model differs ({models})", step)
