"""The runs and boots of a store with their configs, and the arm that a name means."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from logscope.errors import LogscopeError, unknown
from logscope.runs.arms import Arm, Boot, Run
from logscope.runs.settings import (
    PREFILL,
    Config,
    Value,
    comparable,
    is_identity,
    model_name,
)
from logscope.runs.sides import later_baselines
from logscope.sequences import grouped
from logscope.store.snapshot import Selection, Snapshot
from logscope.store.views import literal
from logscope.wording import count, listing

__all__ = ["Arm", "Boot", "Catalog", "Run", "catalog"]

_RUNS_A_READ, _MOST_READS = 32, 32


class _Setting(NamedTuple):
    run: str
    boot_id: int | None
    key: str
    value: str
    origin: str


class _FormerName(NamedTuple):
    name: str
    run: str


class Catalog:
    """The runs of a store, with their boots and configs. Get it with `catalog(store)`."""

    def __init__(self, store: Snapshot) -> None:
        self._store = store
        self._configs: dict[str, dict[int | None, dict[str, Value]]] = {}  # by run and boot
        runs = store.select(Run, f"SELECT {', '.join(Run._fields)} FROM runs ORDER BY position")
        self.runs = {run.run: run for run in runs}  # oldest first
        self._runs_a_read = max(_RUNS_A_READ, len(runs) // _MOST_READS)
        self._pages = grouped(runs, lambda run: run.position // self._runs_a_read)
        boots = store.select(Boot, f"SELECT {', '.join(Boot._fields)} FROM boots ORDER BY boot_id")
        self._boots = grouped(boots, lambda boot: boot.run)
        self._arms: dict[tuple[Selection, ...], Arm] = {}
        self._by_epoch: dict[str, dict[int, list[Boot]]] = {}
        models = {
            run: {model_name(boot.model) for boot in own if boot.model}
            for run, own in self._boots.items()
        }
        self.paired_by_name = later_baselines(runs, models)  # as if their run.toml said so
        for name, baseline in self.paired_by_name.items():
            self.runs[name] = self.runs[name]._replace(baseline=baseline)

    def select(self, name: str) -> Selection:
        """The run or epoch that `NAME` or `NAME@n` means."""
        if name in self.runs:
            return Selection(name)
        base, at, epoch = name.rpartition("@")
        if at and epoch.isdecimal():
            run = self.runs[self.select(base).run]
            if len(epoch) > 9 or not 1 <= int(epoch) <= run.epochs:
                restarts = count(run.epochs - 1, "restart")
                valid = listing(f"{run.run}@{n}" for n in range(1, run.epochs + 1))
                later = self.successor(run.run)
                raise LogscopeError(
                    f"There is no {name!r}: that run has {restarts}, so only {valid}."
                    + (f" Its restart with another config is the run {later!r}." if later else "")
                )
            return Selection(run.run, int(epoch))
        aliased = [run.run for run in self.runs.values() if name in run.aliases]
        if len(aliased) == 1:
            return Selection(aliased[0])
        if (current := self.current_name(name)) != name:
            # The name may be meant for the namesake that caused the rename, so it selects neither.
            raise LogscopeError(
                f"There is no run {name!r}; the one of that name is now {current!r}."
            )
        error = unknown("run", name, self.runs)
        if window := self._store.window:
            if outside := next((e for e in self._store.time_ranges() if e.run == name), None):
                raise LogscopeError(window.why_without(outside))
            raise LogscopeError(f"{error} Only the time {window} was read.")
        raise error

    def current_name(self, name: str) -> str:
        """What the run or epoch that a link names is called now, if an ingest has renamed it."""
        if name in self.runs or not self._store.holds("former_names"):
            return name
        former = dict(self._store.select(_FormerName, "SELECT name, run FROM former_names"))
        base, at, epoch = name.rpartition("@")
        return former.get(name) or (former[base] + at + epoch if base in former else name)

    def successor(self, name: str) -> str | None:
        """The run that this one became when it restarted with another config."""
        later = self.runs.get(f"{name}#2")
        if not later or any(
            "#2" in PurePosixPath(b.path).name for b in self._boots.get(later.run, [])
        ):
            return None
        # A namesake is numbered too, but only a restart has the number in its aliases as well.
        return later.run if any(alias.endswith("#2") for alias in later.aliases) else None

    def _named(self, name: str) -> list[Selection]:
        """A folder that names several runs, as in `after/worker0`, stands for all of them, and so
        does an arm's own name, `a, b`."""
        folder = name.rstrip("/")
        if name in self.runs or folder in self.runs:
            return [Selection(name if name in self.runs else folder)]
        if ", " in name and all(part.partition("@")[0] in self.runs for part in name.split(", ")):
            return list(map(self.select, name.split(", ")))
        below = [Selection(run) for run in self.runs if run.startswith(f"{folder}/")]
        return below or [Selection(run) for run in self._matching(name)] or [self.select(name)]

    def _matching(self, pattern: str) -> list[str]:
        """The runs that a pattern with `*`, `?` or `[` names, oldest first."""
        if not set(pattern) & set("*?[") or pattern.rpartition("@")[0] in self.runs:
            return []
        found = [run for run in self.runs if fnmatchcase(run, pattern)]
        if not found and "[" not in pattern:
            raise LogscopeError(f"No run matches {pattern!r}. `logscope runs` lists the names.")
        return found

    def arm(self, names: str | Iterable[str | Selection]) -> Arm:
        chosen = [names] if isinstance(names, str) else names
        selections = tuple(
            dict.fromkeys(
                s for n in chosen for s in (self._named(n) if isinstance(n, str) else [n])
            )
        )
        if selections not in self._arms:
            self._arms[selections] = self._arm(selections)
        return self._arms[selections]

    def _arm(self, selections: tuple[Selection, ...]) -> Arm:
        boots = {
            boot.boot_id: boot
            for run, epoch in selections
            for boot in (self._boots.get(run, []) if epoch is None else self._epochs(run)[epoch])
        }
        return Arm(selections, tuple(self.runs[s.run] for s in selections), tuple(boots.values()))

    def _epochs(self, run: str) -> dict[int, list[Boot]]:
        """The boots that ran in each of a run's epochs."""
        if run not in self._by_epoch:
            self._by_epoch[run] = defaultdict(list)
            for boot in self._boots.get(run, []):
                for epoch in range(boot.epoch, boot.last_epoch + 1):
                    self._by_epoch[run][epoch].append(boot)
        return self._by_epoch[run]

    def each(self, names: Iterable[str] = ()) -> list[Arm]:
        """An arm for each run named or matched; with no names, for every run, oldest first."""
        named = (
            run
            for name in list(names) or self.runs
            for run in (name not in self.runs and self._matching(name)) or [name]
        )
        return [self.arm(name) for name in dict.fromkeys(named)]

    @cached_property
    def naming(self) -> dict[str, list[Run]]:
        """For each run, those whose run.toml names it as their baseline, oldest first."""
        found: dict[str, list[Run]] = {}
        for run in self.runs.values():
            with suppress(LogscopeError):  # a missing baseline is reported when its run is judged
                named = self.arm(run.baseline).epochs if run.baseline else {}
                for name in () if run.run in named else named:
                    found.setdefault(name, []).append(run)
        return found

    def config(self, arm: Arm) -> Config:
        """The settings that the arm's boots agree on. Where its prefill side differs from its
        decode side, that value is under `prefill.KEY`."""
        servers = [self._stated(b.run, b.boot_id) for b in arm.boots if b.role != "prefill"]
        bootless = [self._stated(run.run, None) for run in arm.runs if run.run not in self._boots]
        main = _agreed(servers + bootless)
        side = _agreed([self._stated(b.run, b.boot_id) for b in arm.boots if b.role == "prefill"])
        differing = {
            PREFILL + key: value
            for key, value in side.items()
            if main and (key not in main or comparable(main[key].text) != comparable(value.text))
        }
        return (main or side) | differing

    def logs_its_start_up(self, boot: Boot) -> bool:
        """Whether the engine itself spoke. One that is known only by its command may be quiet."""
        stated = self._stated(boot.run, boot.boot_id).values()
        return boot.started and {value.origin for value in stated} != {"launch"}

    def _stated(self, run: str, boot_id: int | None) -> dict[str, Value]:
        """A store can hold millions of settings, so they are read for some runs at a time."""
        if run not in self._configs:
            page = self._pages[self.runs[run].position // self._runs_a_read]
            unread = [one.run for one in page if one.run not in self._configs]
            # Most commands ask only for a run and its baseline.
            names = unread if len(self._configs) >= 2 else [run]
            self._configs |= {name: {} for name in names}
            for name, boot, key, value, origin in self._store.select(
                _Setting,
                "SELECT run, boot_id, key, value, origin FROM configs "
                f"WHERE run IN ({', '.join(map(literal, names))})",
            ):
                self._configs[name].setdefault(boot, {})[key] = Value(value, origin)
        return self._configs[run].get(boot_id, {})


def _agreed(configs: list[dict[str, Value]]) -> dict[str, Value]:
    """Where boots disagree, the value names all of theirs, and so equals none."""
    if len(configs) == 1:
        return configs[0]
    values: dict[str, dict[str, Value]] = {}
    for config in configs:
        for key, value in config.items():
            values.setdefault(key, {})[comparable(value.text)] = value
    return {
        key: last._replace(text=" or ".join(sorted(seen)))
        if others and not is_identity(key)
        else last
        for key, seen in values.items()
        for *others, last in [seen.values()]
    }


def catalog(store: Snapshot) -> Catalog:
    return store.whole.cached(Catalog)
