"""Step 4: cuts a run into epochs at its restarts, and into runs where the config changed."""

from collections.abc import Callable
from datetime import datetime
from itertools import chain

from logscope.runs.grouping.clocks import Period
from logscope.runs.grouping.model import Boot, Run
from logscope.runs.settings import RESTARTED, comparable, is_identity

_ONE_RESTART_S = 120  # servers that restart this close together begin one epoch


def split_at_restarts(family: Run, config: Callable[[Boot], dict[str, str]]) -> list[Run]:
    """Number the epochs. A restart with another config starts a new run, unless the user named it."""
    runs = [family]
    boots, family.boots = family.boots, []
    carried: dict[Boot, Boot] = {}  # a boot, to its part in the latest run
    for wave in _waves(boots):
        run, restarted = runs[-1], [(old, new) for old, new in wave if old]
        changed = [key for old, new in restarted for key in _changes(config(old), config(new))]
        for old in (carried.get(old, old) for old, _ in restarted):
            old.last_epoch = len(run.restarts) + 1 if old in run.boots else None
        if changed and not family.fixed_name:
            began = wave[0][1].period.first
            running = [b for b in boots if _runs_on(carried.get(b, b), run, began)]
            reason = f"{RESTARTED} {changed[0]}"
            runs.append(run := Run([], reason, earlier=family, number=len(runs) + 1))
            for boot in running:
                carried.get(boot, boot).until = began
                carried[boot] = Boot(boot.lives, boot.followers, since=began)
                run.boots.append(carried[boot])
        elif restarted:
            run.restarts.append(wave[0][1].period.first or datetime.max)
        for _, boot in wave:
            boot.epoch = len(run.restarts) + 1
            run.boots.append(boot)
    return runs


def _runs_on(boot: Boot, run: Run, time: datetime | None) -> bool:
    last = boot.period.last
    return bool(boot.last_epoch is None and time and last and last > time and boot in run.boots)


def _changes(old: dict[str, str], new: dict[str, str]) -> list[str]:
    shared = sorted(key for key in old.keys() & new.keys() if not is_identity(key))
    return [
        key
        for key in shared
        if old[key] != new[key] and comparable(old[key]) != comparable(new[key])
    ]


def _waves(boots: list[Boot]) -> list[list[tuple[Boot | None, Boot]]]:
    """The boots of each epoch, each with the boot that it takes over from."""
    waves: list[list[tuple[Boot | None, Boot]]] = [[]]
    running: list[Boot] = []
    for boot in boots:
        old = _forerunner(boot, running)
        if old:
            running.remove(old)
            wave = waves[-1]
            since = Period(*[wave[0][1].period.first] * 2).gap_s(Period(*[boot.period.first] * 2))
            late = since is None or (since > _ONE_RESTART_S and not _was_down(old, wave[0][1]))
            if len(waves) == 1 or late or any(old is new for _, new in wave):
                waves.append([])
        running.append(boot)
        waves[-1].append((old, boot))
    return waves


def _was_down(old: Boot, partner: Boot) -> bool:
    """Whether one side had stopped when the other restarted: however slow, that is one restart."""
    return old.role != partner.role and (old.period.gap_s(partner.period) or 0) > 0


def _forerunner(boot: Boot, running: list[Boot]) -> Boot | None:
    """The last boot of its role that wrote to the same log; else the last that had ended."""
    if boot.head.ambiguous and any(old.head.ambiguous for old in running):
        return None
    alike = [old for old in running[::-1] if old.role == boot.role or None in (old.role, boot.role)]
    same_log = (old for old in alike if not boot.writers.isdisjoint(old.writers))
    ended = (old for old in alike if (old.period.gap_s(boot.period) or 0) > 0)
    return next(chain(same_log, ended), None)
