"""Step 4: cuts a run into epochs at its restarts, and into runs where the config changed."""

from collections.abc import Callable
from datetime import datetime
from itertools import chain

from logscope.runs.grouping.clocks import Period
from logscope.runs.grouping.model import BootDraft, RunDraft
from logscope.runs.settings import comparable, is_identity

_ONE_RESTART_S = 120  # servers that restart this close together begin one epoch


def split_at_restarts(
    first_run: RunDraft, config: Callable[[BootDraft], dict[str, str]]
) -> list[RunDraft]:
    """Number the epochs. A restart with another config starts a new run, unless the user named it."""
    runs = [first_run]
    boots, first_run.boots = first_run.boots, []
    live: dict[
        BootDraft, BootDraft
    ] = {}  # each boot that none has replaced, to its part in the run
    for epoch_boots in _epochs(boots):
        run, restarted = runs[-1], [(old, new) for old, new in epoch_boots if old]
        changed = [key for old, new in restarted for key in _changed_keys(config(old), config(new))]
        for old, _ in restarted:
            if part := live.pop(old, None):
                part.last_epoch = len(run.restarts) + 1
        if changed and not first_run.fixed_name:
            began = epoch_boots[0][1].period.first
            reason = f"a restart with another {changed[0]}"
            runs.append(run := RunDraft([], reason, earlier=first_run, number=len(runs) + 1))
            live = {boot: part for boot, part in live.items() if _ends_after(part, began)}
            for boot, part in live.items():
                part.until = began
                live[boot] = BootDraft(boot.sections, boot.helper_lines, since=began)
            run.boots += live.values()
        elif restarted:
            run.restarts.append(epoch_boots[0][1].period.first or datetime.max)
        for _, boot in epoch_boots:
            boot.epoch = len(run.restarts) + 1
            run.boots.append(boot)
            live[boot] = boot
    return runs


def _ends_after(boot: BootDraft, time: datetime | None) -> bool:
    return bool(time and boot.period.last and boot.period.last > time)


def _changed_keys(old: dict[str, str], new: dict[str, str]) -> list[str]:
    shared = sorted(key for key in old.keys() & new.keys() if not is_identity(key))
    return [
        key
        for key in shared
        if old[key] != new[key] and comparable(old[key]) != comparable(new[key])
    ]


def _epochs(boots: list[BootDraft]) -> list[list[tuple[BootDraft | None, BootDraft]]]:
    """The boots of each epoch, each with the boot that it takes over from."""
    epochs: list[list[tuple[BootDraft | None, BootDraft]]] = [[]]
    running: list[BootDraft] = []
    for boot in boots:
        old = _predecessor(boot, running)
        if old:
            running.remove(old)
            epoch_boots = epochs[-1]
            since = Period(*[epoch_boots[0][1].period.first] * 2).gap_s(
                Period(*[boot.period.first] * 2)
            )
            late = since is None or (
                since > _ONE_RESTART_S and not _was_down(old, epoch_boots[0][1])
            )
            if len(epochs) == 1 or late or any(old is new for _, new in epoch_boots):
                epochs.append([])
        running.append(boot)
        epochs[-1].append((old, boot))
    return epochs


def _was_down(old: BootDraft, partner: BootDraft) -> bool:
    """Whether one role had stopped when the other restarted. However slow, that is one restart."""
    return old.role != partner.role and (old.period.gap_s(partner.period) or 0) > 0


def _predecessor(boot: BootDraft, running: list[BootDraft]) -> BootDraft | None:
    """The boot that this one replaces: the last of its role in the same log, or the last to end."""
    if boot.primary.ambiguous and any(old.primary.ambiguous for old in running):
        return None
    alike = [old for old in running[::-1] if old.role == boot.role or None in (old.role, boot.role)]
    same_log = (old for old in alike if not boot.writers.isdisjoint(old.writers))
    ended = (old for old in alike if (old.period.gap_s(boot.period) or 0) > 0)
    return next(chain(same_log, ended), None)
