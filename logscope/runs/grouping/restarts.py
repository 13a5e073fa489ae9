"""Step 4: cuts a run into epochs at its restarts, and into runs where the config changed."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from itertools import chain, count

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
    running = _Running()
    of_epoch: set[BootDraft] = set()
    for boot in boots:
        old = running.predecessor(boot)
        if old:
            running.remove(old)
            epoch_boots = epochs[-1]
            since = Period(*[epoch_boots[0][1].period.first] * 2).gap_s(
                Period(*[boot.period.first] * 2)
            )
            late = since is None or (
                since > _ONE_RESTART_S and not _was_down(old, epoch_boots[0][1])
            )
            if len(epochs) == 1 or late or old in of_epoch:
                epochs.append([])
                of_epoch.clear()
        running.add(boot)
        epochs[-1].append((old, boot))
        of_epoch.add(boot)
    return epochs


def _was_down(old: BootDraft, partner: BootDraft) -> bool:
    """Whether one role had stopped when the other restarted. However slow, that is one restart."""
    return old.role != partner.role and (old.period.gap_s(partner.period) or 0) > 0


class _Running:
    """The boots that none has replaced yet. A pool can have thousands, so they are indexed."""

    def __init__(self) -> None:
        self._order: dict[BootDraft, int] = {}
        self._numbers = count()
        self._by_writer: dict[object, set[BootDraft]] = defaultdict(set)
        self._ambiguous: set[BootDraft] = set()
        self._last_start, self._first_end = datetime.min, datetime.max  # of all that were added

    def add(self, boot: BootDraft) -> None:
        self._order[boot] = next(self._numbers)
        for writer in boot.writers:
            self._by_writer[writer].add(boot)
        if boot.primary.ambiguous:
            self._ambiguous.add(boot)
        self._last_start = max(self._last_start, boot.period.first or datetime.min)
        self._first_end = min(self._first_end, boot.period.last or datetime.max)

    def remove(self, boot: BootDraft) -> None:
        del self._order[boot]
        self._ambiguous.discard(boot)
        for writer in boot.writers:
            self._by_writer[writer].remove(boot)

    def predecessor(self, boot: BootDraft) -> BootDraft | None:
        """The boot that this one replaces: the last of its role in its log, or the last to end."""
        if boot.primary.ambiguous and self._ambiguous:
            return None
        in_log = {old for writer in boot.writers for old in self._by_writer[writer]}
        same_log = sorted(in_log, key=self._order.__getitem__, reverse=True)
        overlaps_all = (Period(self._last_start, self._first_end).gap_s(boot.period) or 0) <= 0
        others = () if overlaps_all else reversed(self._order)
        ended = (old for old in others if (old.period.gap_s(boot.period) or 0) > 0)
        alike = (
            old
            for old in chain(same_log, ended)
            if old.role == boot.role or None in (old.role, boot.role)
        )
        return next(alike, None)
