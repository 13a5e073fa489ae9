"""Groups boots into runs, and cuts a run into epochs at its restarts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from logscope.grouping.clocks import Period, covering
from logscope.grouping.joining import Boot, Groups, proximity
from logscope.grouping.lives import Life
from logscope.grouping.records import Source
from logscope.runs.settings import RESTARTED, comparable, is_identity, model_name

_EXCERPT_SLACK_S = 60
_ZONES_APART_S = 14 * 3600
_ONE_RESTART_S = 120  # servers that restart this close together begin one epoch


class Named(NamedTuple):
    name: str
    reason: str = "named with --run"


@dataclass(eq=False)
class Run:
    boots: list[Boot]
    reason: str
    name: str = ""
    fixed_name: bool = False  # by --run or a table, so never changed
    home: str = ""  # the folder that it is named after, or that holds the file it is named after
    by_stem: bool = False
    earlier: "Run | None" = None  # the run that it is NAME#n of
    number: int = 1
    restarts: list[datetime] = field(default_factory=list)
    others: list[Life] = field(default_factory=list)  # what it holds beside its boots
    notes: list[Life] = field(
        default_factory=list
    )  # run.toml and environment files, outermost first

    @property
    def lives(self) -> list[Life]:
        return [life for boot in self.boots for life in boot.lives]

    @property
    def sources(self) -> list[Source]:
        return list(
            {life.source.source_id: life.source for life in self.lives + self.others}.values()
        )

    @property
    def period(self) -> Period:
        served = [boot.clipped(boot.period) for boot in self.boots]
        return covering(served or [life.period for life in self.others])


def families(boots: list[Boot], named: dict[Boot, Named], declared: set[str]) -> list[Run]:
    """Boots that belong together. `declared` are the folders that hold a run.toml."""
    groups = Groups(boots)
    reasons: dict[Boot, str] = {}
    firsts: dict[tuple[str, ...], Boot] = {}
    for boot in boots:
        for key in _bonds(boot, named, declared):
            groups.join(firsts.setdefault(key, boot), boot)
    unnamed = [boot for boot in boots if boot not in named]
    sides = list(_sides(unnamed, declared))
    matched = {boot for pair in sides for end in pair for boot in groups.of(end)}
    sides += _lone_sides([boot for boot in unnamed if boot not in matched])
    for prefill, decode in sides:
        groups.join(prefill, decode)
        reasons[prefill] = "prefill and decode sides of one deployment"
    runs = []
    for group in groups.all():
        group.sort(key=lambda boot: boot.order)
        first = group[0]
        if first in named:
            runs.append(Run(group, named[first].reason, named[first].name, fixed_name=True))
        else:
            paired = next((reasons[boot] for boot in group if boot in reasons), None)
            runs.append(Run(group, _reason(group, declared, paired)))
    return runs


def _bonds(boot: Boot, named: dict[Boot, Named], declared: set[str]) -> Iterator[tuple[str, ...]]:
    if boot in named:
        yield "named", named[boot].name
        return
    for source in (life.source for life in boot.lives):
        yield "stream", source.folder, "" if source.folder in declared else source.stream


def _reason(boots: list[Boot], declared: set[str], paired: str | None) -> str:
    sources = [life.source for boot in boots for life in boot.lives]
    if any(source.folder in declared for source in sources):
        return "a folder with a run.toml"
    if paired:
        return paired
    if len({source.stream + source.folder for source in sources}) > 1:
        repeats = any(source.repeats_source for source in sources)
        return "snapshots of one log" if repeats else "nodes of one launch"
    return "pieces of one log" if len({s.path for s in sources}) > 1 else "one server log"


def _sides(boots: list[Boot], declared: set[str]) -> Iterator[tuple[Boot, Boot]]:
    """Prefill and decode servers that ran together, and have no nearer partner."""
    scores: dict[tuple[Boot, Boot], tuple[bool, int]] = {}
    best: dict[Boot, tuple[bool, int]] = {}
    decodes = [boot for boot in boots if boot.role == "decode"]
    for prefill in (boot for boot in boots if boot.role == "prefill"):
        for decode in decodes:
            one, other = prefill.head, decode.head
            folders = {one.source.folder, other.source.folder}
            slack = 0 if one.started and other.started else _EXCERPT_SLACK_S
            if _differ_in_model(prefill, decode):
                continue
            if len(folders & declared) > 1 or not prefill.period.near(decode.period, slack):
                continue
            address = one.deployment.bootstrap_address
            same = address is not None and address == other.deployment.bootstrap_address
            score = scores[prefill, decode] = (same, proximity(one, other))
            for boot in (prefill, decode):
                best[boot] = max(best.get(boot, score), score)
    return (pair for pair, score in scores.items() if score == best[pair[0]] == best[pair[1]])


def _lone_sides(boots: list[Boot]) -> Iterator[tuple[Boot, Boot]]:
    """A folder's only prefill and decode servers are partners though their lines do not overlap:
    one may have been idle, or on a clock of another zone."""
    by_folder: dict[str, list[Boot]] = {}
    for boot in boots:
        by_folder.setdefault(boot.head.source.folder, []).append(boot)
    for held in by_folder.values():
        if sorted(boot.role or "" for boot in held) == ["decode", "prefill"]:
            decode, prefill = sorted(held, key=lambda boot: boot.role or "")
            gap_s = prefill.period.gap_s(decode.period) or 0
            if gap_s <= _ZONES_APART_S and not _differ_in_model(prefill, decode):
                yield prefill, decode


def _differ_in_model(*boots: Boot) -> bool:
    return len({model_name(model) for b in boots if (model := b.head.deployment.model)}) > 1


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
    def seat(life: Life) -> tuple[str, str, str]:
        return life.source.folder, life.source.stream, life.tag

    if boot.head.ambiguous and any(old.head.ambiguous for old in running):
        return None
    alike = [old for old in running if old.role == boot.role or None in (old.role, boot.role)]
    seats = {seat(life) for life in boot.lives}
    same_seat = [old for old in alike if seats & {seat(life) for life in old.lives}]
    ended = [old for old in alike if (old.period.gap_s(boot.period) or 0) > 0]
    return next(reversed(same_seat or ended), None)
