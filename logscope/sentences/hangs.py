"""A hang in words."""

from collections.abc import Iterator
from datetime import datetime

from logscope.analyses.incidents.hangs.stacks import where
from logscope.analyses.incidents.hangs.values import Blame, BlameKind, Hang, StackGroup, State, Wait
from logscope.prose import Prose, code, command
from logscope.sentences.fields import first_of
from logscope.sequences import grouped
from logscope.wording import count, duration, listing, ranges

_MOST_DETAILS = 6
_PY_SPY = code("py-spy dump")
_HALTED_STEP = (
    "Find what stopped or killed that process: a debugger, a signal, or the kernel (see dmesg). "
    + "A stopped one goes on after "
    + code("kill -CONT PID")
    + "."
)
_SIGNS = {
    "watchdog": "a watchdog",
    "collective_timeout": "PyTorch's collective timeout",
    "watchdog_stuck": "a blocked NCCL watchdog",
    "ras": "a RAS report",
    "process_state": "a stopped or dead process",
    "snapshot": "the recorder's snapshot of pending work that did not move",
    "stuck": "stats lines with requests and no tokens",
    "health_failed": "failed health checks",
    "worker_wait": "waits for the workers",
    "watchdog_batch": "a watchdog's dump, without its last line",
    "silence": "batch lines that stop while requests wait",
    "dump": "Flight Recorder dumps",
    "stack": "stack dumps",
}
_BLAME = {
    BlameKind.HALTED: "was {theirs} when the snapshot was taken",
    BlameKind.FAULT: "failed before the rest stalled",
    BlameKind.RAS_BEHIND: "had launched fewer operations than the peers (RAS)",
    BlameKind.RAS_ERROR: "had an NCCL error (RAS)",
    BlameKind.RAS_NO_ANSWER: "did not answer RAS: dead or frozen",
    BlameKind.HELD_GIL: "never released the GIL",
    BlameKind.CALL_DIFFERS: "called {theirs}; the rest, {others}",
    BlameKind.SIZE_DIFFERS: "called {theirs}; the rest, {others}",
    BlameKind.BEHIND: "never entered {others} of the default group",
    BlameKind.NEVER_ENTERED: "never entered {others} and waited for no one: stuck on the host",
    BlameKind.NEVER_FINISHED: "never finished {theirs}, which the peers did: a stuck GPU or stream",
    BlameKind.OUT_OF_ORDER: "entered {theirs} while the rest entered {others}",
    BlameKind.NO_DUMP: "left no dump (dead, or not collected); others wait in {others}",
    BlameKind.ENGINE_ALONE: "stalled while the other engines worked",
    BlameKind.SILENT: "stayed silent while the rest timed out: dead, or idle",
    BlameKind.OUTSIDE_COLLECTIVES: "stood in {theirs}, while the rest waited in collectives",
    BlameKind.STACK_DIFFERS: "stood in {theirs}, while the rest stood in {others}",
    BlameKind.BATCH_DIFFERS: "held a batch of {theirs}, unlike the rest",
    BlameKind.LOOP_BEHIND: "stopped at scheduler iteration {theirs}; the rest reached {others}",
}
_STATES = {
    State.HUNG: "Hung",
    State.RECOVERED: "Stalled and recovered",
    State.POSSIBLE: "May have stalled",
}


def named(ranks: list[int]) -> str:
    """`rank 3`, `ranks 0-2, 5`."""
    return f"{'rank' if len(ranks) == 1 else 'ranks'} {ranges(ranks)}"


def extent(one: Hang) -> str:
    """What happened, and on how many ranks."""
    stuck = len(one.ranks) + one.hidden
    what = _STATES[one.state]
    if one.engines:
        engines = f"engine{'s' * (len(one.engines) > 1)} {ranges(one.engines)}"
        what += f" on {engines}, while the others worked"
    elif stuck and stuck == one.world_size:
        what += {0: "", 1: "", 2: " on both ranks"}.get(stuck, f" on all {stuck} ranks")
    elif stuck:
        of = f"{stuck} of {one.world_size} ranks" if one.world_size else count(stuck, "rank")
        what += f" on {of}"
    return what


def answer(one: Hang) -> str:
    """What happened, and who is to blame."""
    what, stuck = extent(one), len(one.ranks) + one.hidden
    if one.state == State.RECOVERED or (one.engines and not one.blame):
        return f"{what}."
    if one.blame:
        return f"{what}. Suspect: {named(one.suspects)}."
    if one.fault:
        return f"{what}, after a fault."
    everyone = not (one.silent or one.absent) and stuck > 1
    alike = everyone and (len(one.stacks) == 1 or len(one.waits) == 1)
    return (
        f"{what}. No rank is to blame: all are stuck alike."
        if alike
        else f"{what}. No rank stands out."
    )


def details(one: Hang) -> list[str]:
    """What backs the answer, as the sentences of a finding."""
    said = [f"{label}: {text}" for label, text in (*_culprits(one), *_circumstances(one))]
    return first_of(said, _MOST_DETAILS, "line", command("hangs", "--run", one.run))


def why(blame: Blame) -> str:
    reason = _BLAME[blame.kind].format(theirs=blame.theirs, others=blame.others)
    return f"{named(blame.ranks).capitalize()} {reason}."


def next_step(one: Hang) -> str:
    if one.state != State.HUNG:
        return "If it stalls again, run " + _PY_SPY + " twice on every rank before restarting."
    if one.fault:
        return (
            "The hang follows that fault, so fix the fault: " + command("diagnose") + " reads it."
        )
    if one.signs[0] == "process_state" or any(b.kind == BlameKind.HALTED for b in one.blame):
        return _HALTED_STEP
    if one.hidden:
        return "Rerun with RAY_DEDUP_LOGS=0, to see every rank."
    if one.blame:
        unseen = [rank for rank in one.absent if rank not in one.suspects]
        return _about_suspects(one) + (f" Nothing here clears {named(unseen)}." if unseen else "")
    if one.absent:
        lacking = "dumps" if set(one.logged).issuperset(one.absent) else "logs or dumps"
        return f"Add the {lacking} of {named(one.absent)}."
    if not one.stacks and not one.waits:
        step = "Next time, run " + _PY_SPY + " on every rank, and keep the Flight Recorder dumps. "
        return step + "They need a collective timeout below that of the engine's watchdog."
    if one.progress and one.progress.cuda_graph and len(one.ranks) > 1:
        return "Collectives inside a graph leave no record. Compare with NCCL_GRAPH_REGISTER=0."
    return "Look below the ranks: dmesg on each node, and a rerun with NCCL_DEBUG=INFO."


def _about_suspects(one: Hang) -> str:
    """Ask only for what is not here."""
    suspects, who = set(one.suspects), named(one.suspects)
    has_log = suspects.issubset(one.logged)
    has_stack = suspects.issubset(rank for group in one.stacks for rank in group.ranks)
    held = ["log"] * has_log + ["stack"] * has_stack
    lacking = ["the log"] * (not has_log) + ["a live " + _PY_SPY] * (not has_stack)
    first = Prose(", ").join(lacking) + " and " * bool(lacking)
    if not held:
        return "Get " + first + f"the host's dmesg for {who}."
    return f"Read the {listing(held)} of {who}, and get " + first + "the host's dmesg."


def rows(one: Hang) -> Iterator[tuple[str, str]]:
    """What backs the answer, as labels and sentences."""
    yield from _culprits(one)
    yield "Seen in", _seen(one)
    yield from _circumstances(one)


def _culprits(one: Hang) -> Iterator[tuple[str, str]]:
    yield from (("Why", why(blame)) for blame in one.blame)
    if one.fault:
        yield "Fault", one.fault.note


def _stopped_loops(one: Hang) -> Iterator[str]:
    stopped = sorted((own.stopped_by, rank) for rank, own in one.loops.items() if own.stopped_by)
    return (
        f"The scheduler loop of {named([rank for _, rank in same])} had stopped by {ts:%H:%M:%S}."
        for ts, same in grouped(stopped, lambda pair: pair[0]).items()
    )


def _circumstances(one: Hang) -> Iterator[tuple[str, str]]:
    if one.signs[0] == "ras":
        yield "RAS", one.quote or ""
    if one.silent:
        yield "Silent", f"{named(one.silent).capitalize()}: in the logs, with no report."
    if undumped := sorted(set(one.absent).intersection(one.logged)):
        yield "Absent", f"{named(undumped).capitalize()}: the log is here, but no whole dump."
    if unlogged := sorted(set(one.absent).difference(one.logged)):
        yield "Absent", f"{named(unlogged).capitalize()}: no log or whole dump is here."
    if one.hidden:
        yield "Hidden", f"Ray folded the reports of {one.hidden} more ranks; none is known silent."
    if one.onset:
        yield "Onset", _onset(one, *one.onset)
    yield from (("Metrics", text) for text in _stopped_loops(one))
    if before := _before(one):
        yield "Before", before
    yield from (("Stacks", _stack(group)) for group in one.telling_stacks)
    # Nearest the culprits first.
    suspects = set(one.suspects)
    waits = sorted(one.waits, key=lambda w: (not suspects & {*w.ranks, *w.awaited}, -len(w.ranks)))
    yield from (("Waits", _wait(wait)) for wait in waits)


def _seen(one: Hang) -> str:
    text = listing(_SIGNS[sign] for sign in one.signs)
    text = text[0].upper() + text[1:] + "."
    if one.firings:
        text += f" {named([firing.rank for firing in one.firings]).capitalize()} timed out"
        if one.spread_s is not None:
            text += f" within {duration(one.spread_s)}" if one.spread_s else " in the same second"
        text += f", in {one.files} logs." if one.files > 1 else "."
    return text


def _onset(one: Hang, first: datetime, last: datetime) -> str:
    start, end = f"{first:%H:%M:%S}", f"{last:%H:%M:%S}"
    text = f"At {start}" if start == end else f"Between {start} and {end}"
    if one.until and not one.firings and one.until > last:
        lasted = duration((one.until - first).total_seconds())
        text += f"; it lasted {'' if one.state == State.RECOVERED else 'at least '}{lasted}"
    if one.progress and first < one.progress.ts <= last and one.firings:
        text += f" by the timeout; work was logged until {one.progress.ts:%H:%M:%S}"
    return text + "."


def _before(one: Hang) -> str:
    said = []
    if progress := one.progress:
        graph = {True: "in a graph", False: "eager", None: None}[progress.cuda_graph]
        size = f"batch size {progress.batch_size}" if progress.batch_size else None
        queued = f"{progress.queued} queued" if progress.queued else None
        load = f"after {duration(one.load_s)} under load" if one.load_s else None
        parts = filter(
            None, (f"Last progress at {progress.ts:%H:%M:%S}", size, graph, queued, load)
        )
        said.append(", ".join(parts) + ".")
    if sizes := one.batch_sizes.values():
        said.append(f"Stuck batch size: {ranges(sizes)}.")
    if one.pauses:
        said.append(f"{count(len(one.pauses), 'pause')}, the last at {one.pauses[-1]:%H:%M:%S}.")
    return " ".join(said)


def _stack(group: StackGroup) -> str:
    if not group.ranks:
        return f"{count(group.size, 'process', 'processes')}: {where(group)}"
    more = f" and {unnamed} more" if (unnamed := group.size - len(group.ranks)) else ""
    return f"{named(group.ranks).capitalize()}{more}: {where(group)}"


def _wait(wait: Wait) -> str:
    group = f"group {wait.group}" + (f" ({wait.description})" if wait.description else "")
    text = f"{named(wait.ranks).capitalize()} in {wait.op} #{wait.seq} of {group}"
    text += f", for {named(wait.awaited)}" if wait.awaited else ""
    return text + (f", from {wait.caller}" if wait.caller else "")
