"""graph-register-off: is NCCL kept from registering the buffers of captured collectives?

Registration is a hazard with several ranks and any graph phase. An engine may turn it off without
a word, so a variable that is not shown is unknown.
"""

import re
from functools import partial
from typing import NamedTuple

from logscope.analyses.by_run import run_rows
from logscope.analyses.capture import capture
from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.hangs import hung
from logscope.checks.check import Case, Check
from logscope.checks.rules.no_hang import unless_hung
from logscope.checks.verdict import Outcome, ReasonCode, Verdict, severity
from logscope.evidence import Evidence
from logscope.prose import code
from logscope.runs.catalog import Arm, Boot, catalog
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope.wording import listing
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.ranks import rank_label

VARIABLE = "NCCL_GRAPH_REGISTER"


class Reason(ReasonCode):
    REGISTRATION_OFF = "registration-off", Outcome.PASS
    ONE_RANK = "one-rank", Outcome.PASS
    NO_GRAPHS = "no-graphs", Outcome.PASS
    REGISTRATION_ON = "registration-on", Outcome.FAIL
    NO_SERVER_LOG = "no-server-log"
    HAZARD_UNKNOWN = "hazard-unknown"
    VALUE_UNCLEAR = "value-unclear"
    VALUE_NOT_SHOWN = "value-not-shown"


class _Stated(NamedTuple):
    """A row of `queries/graph_register.sql`."""

    run: str
    boot_id: int | None
    value: str
    origin: str
    path: str | None
    line_no: int | None
    in_force: bool


def _judge(case: Case) -> Verdict:
    verdicts = [_of_boot(case, boot) for boot in case.run.boots]
    if not verdicts:
        step = "Ingest the server's log, from its start-up on."
        return case.verdict(Reason.NO_SERVER_LOG, "The run holds no server log.", step)
    return max(verdicts, key=severity)


def _of_boot(case: Case, boot: Boot) -> Verdict:
    said = _stated(case, boot)
    on, ranks, graphs = _registers(said), _ranks(boot), _graphs(case, boot)
    places = [
        Evidence(r.path, r.line_no, f"{VARIABLE}={r.value}") for r in said if r.path and r.line_no
    ]
    values = " and ".join(dict.fromkeys(f"{row.value} ({row.origin})" for row in said))
    hazard, boots = bool(graphs and (ranks or 0) > 1), len(case.run.boots)
    details = [
        f"{VARIABLE} is given as {values}." if said else None,
        f"The server has {ranks} ranks and {listing(graphs or ())} graphs." if hazard else None,
        f"This is the worst of {boots:,} boots." if boots > 1 else None,
    ]
    verdict = partial(case.verdict, details=details, evidence=[*places[:1], boot.start()])
    turn_off = code(f"{VARIABLE}=0")
    if on is False:
        return verdict(Reason.REGISTRATION_OFF, "NCCL's graph registration is off.")
    if ranks == 1 and (boot.pp_size or 1) == 1:
        return verdict(Reason.ONE_RANK, "There is no hazard, because the server has one rank.")
    if graphs == []:
        return verdict(Reason.NO_GRAPHS, "There is no hazard, because no phase runs in graphs.")
    if on and hazard:
        step: str = "Set " + turn_off + " on every node, and restart."
        return verdict(Reason.REGISTRATION_ON, "NCCL's graph registration is on.", step)
    if on:
        lacking = "whether graphs are" if graphs is None else "several tensor, expert or data ranks"
        step = "Ingest the log from its start-up on, or set " + turn_off + "."
        return verdict(
            Reason.HAZARD_UNKNOWN, f"Registration is on, but the log does not show {lacking}.", step
        )
    # A worker renames its process, which blanks the environment that /proc shows for it.
    step = "Start with NCCL_DEBUG=INFO, which logs it if set, or save the launcher's environment "
    step += "beside the log: run " + code("env > server.env") + " just ahead of the launch command"
    step += ". If it is unset, set " + turn_off + "."
    if said:
        return verdict(
            Reason.VALUE_UNCLEAR, "The stated values do not plainly turn registration off.", step
        )
    return verdict(Reason.VALUE_NOT_SHOWN, f"The run does not show {VARIABLE}.", step)


def _stated(case: Case, boot: Boot) -> list[_Stated]:
    """List the value in force, others of its origin, and logged values, with the worst first."""
    stated = case.store.whole.cached(_stated_by_boot, boot.run)
    own = sorted([*stated.get(boot.boot_id, []), *stated.get(None, [])])
    origins = {row.origin for _, row in own if row.in_force and row.boot_id}
    said = [
        row
        for _, row in own
        if (
            row.origin in origins - {"log"}
            or ((row.in_force or row.origin == "log") and (row.boot_id or len(case.run.boots) == 1))
        )
    ]
    return sorted(said, key=lambda row: (not _is_on(row.value), row.origin != "log"))


def _stated_by_boot(store: Snapshot, run: str) -> dict[int | None, list[tuple[int, _Stated]]]:
    """Each row with its place in the query's order."""
    rows = run_rows(store, _Stated, "graph_register", run)
    return grouped(enumerate(rows), lambda pair: pair[1].boot_id)


def _is_on(value: str) -> bool | None:
    """NCCL reads an integer, and ignores anything else."""
    return bool(value.strip("-0")) if re.fullmatch(r"-?\d+", value) else None


def _registers(said: list[_Stated]) -> bool | None:
    """Whether registration is on. What a process logged is what NCCL read, whatever others say."""
    if any(row.origin == "log" and _is_on(row.value) for row in said):
        return True
    states = {_is_on(row.value) for row in said}
    return states.pop() if len(states) == 1 else None


def _ranks(boot: Boot) -> int | None:
    """max(tp, ep, dp), from the config or else from the rank labels; None if unknown."""
    indexes = (n for label in map(rank_label, boot.ranks) for n in (label.tp, label.ep, label.dp))
    labelled = (index + 1 for index in indexes if index is not None)
    most = max(boot.tp_size or 0, boot.ep_size or 0, boot.dp_size or 0, *labelled)
    return most if most > 1 or boot.tp_size else None


def _graphs(case: Case, boot: Boot) -> list[str] | None:
    """The phases that run in graphs; None if none is seen to, and one may."""
    replays = boot.boot_id in case.store.cached(_replaying_decode, case.run)
    configured = boot.role != "prefill" and boot.graph_mode in ("full", "piecewise")
    decode = configured or boot.captured_sizes or replays
    prefill = boot.prefill_graphs or (not decode and _replays_prefill(case, boot))
    if phases := ["prefill"] * bool(prefill) + ["decode"] * bool(decode):
        return phases
    # A start-up that ended with no prefill capture had none; old releases cannot capture prefill.
    served = boot.ready_ts or activity(case.store).intervals(boot.boot_id)
    logged = case.store.cached(_logged_keys, case.run)
    none = logged and (served or not any(map(phrase("prefill_graph_key").search, logged)))
    no_decode = boot.graph_mode == "off" or boot.role == "prefill"
    return [] if no_decode and (boot.prefill_graphs is False or none) else None


def _replays_prefill(case: Case, boot: Boot) -> bool:
    if boot.prefill_graphs is False or not case.store.holds("prefill_batches"):
        return False
    return boot.boot_id in case.store.cached(_replaying_prefill, case.run)


def _replaying_prefill(store: Snapshot, arm: Arm) -> set[int]:
    query = "SELECT DISTINCT boot_id FROM prefill_batches WHERE cuda_graph"
    return set(store.within(arm.selections).column(int, query))


def _replaying_decode(store: Snapshot, arm: Arm) -> set[int | None]:
    return {row.boot_id for row in capture(store, arm).rows if row.cuda_graph}


def _logged_keys(store: Snapshot, arm: Arm) -> list[str]:
    return [key for key, value in catalog(store).config(arm).items() if value.origin == "arguments"]


CHECK = Check(
    question="Is NCCL kept from registering the buffers of captured collectives?",
    reads=("server",),
    judge=lambda case: _judge(case._replace(baseline=None)),
    reasons=Reason,
    skip=unless_hung,
    merit=hung,  # a baseline only tells a bare `verify` that the question arises
)
