"""Whether two runs are shown to be related. Only related runs are compared, unless the user asks.

docs/runs.md gives the rule.
"""

from collections.abc import Hashable, Sequence
from enum import IntEnum
from typing import NamedTuple

from logscope.runs.catalog import Arm
from logscope.runs.names import job_name, place_among_siblings
from logscope.runs.settings import is_identity, model_name
from logscope.runs.union_find import DisjointSets
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot

_SHARED_KERNELS = 0.5  # of the names of the kernels in the trace that has more
_COMMON_KEYS = ("concurrency",)  # any experiment states these


class Relation(IntEnum):
    """How closely two arms are related. A closer relation is a greater one."""

    NONE = 0
    LINKED = 1  # a model is unknown, and a name, a file, a setting or their kernels link them
    SAME_MODEL = 2
    SAME_LAYOUT = 3  # the same model, divided among the GPUs in the same way


class _RunValue(NamedTuple):
    run: str
    value: str


def relation(store: Snapshot, one: Arm, other: Arm) -> Relation:
    mine, theirs = one.models, other.models
    if not (mine and theirs):
        mine, theirs = (_client_models(store, arm) for arm in (one, other))
    if not one.epochs.keys().isdisjoint(other.epochs.keys()):
        return Relation.SAME_LAYOUT
    if mine & theirs or models(store, one) & models(store, other):
        if not layout(one) or layout(one) != layout(other):
            return Relation.SAME_MODEL
        return Relation.SAME_LAYOUT
    if (mine and theirs) or _differ_in_engine(one, other):
        return Relation.NONE
    apart = store.whole.cached(_links, one).isdisjoint(store.whole.cached(_links, other))
    linked = not apart or _run_the_same_kernels(store, one, other)
    return Relation.LINKED if linked else Relation.NONE


def families(store: Snapshot, arms: Sequence[Arm]) -> list[list[Arm]]:
    """Divide the arms into groups that can be analysed together, in their order.

    The arms of one model form a group. Linked arms of an unknown model form one too, which joins a
    model's if it is linked to that model alone.
    """
    keys: list[Hashable] = [frozenset(models(store, arm)) for arm in arms]
    if len(arms) > 1 and not all(keys):
        links = [_links(store, arm) for arm in arms]
        holders = grouped(
            ((link, at) for at, own in enumerate(links) for link in own), lambda pair: pair[0]
        )
        unknown = DisjointSets(at for at, key in enumerate(keys) if not key)
        for pairs in holders.values():
            members = [at for _, at in pairs if at in unknown]
            for member in members[1:]:
                unknown.join(members[0], member)
        for members in unknown.all():
            shared = set().union(*(links[at] for at in members))
            near = {keys[at] for link in shared for _, at in holders[link] if at not in unknown}
            key = near.pop() if len(near) == 1 else members[0]
            for at in members:
                keys[at] = key
    groups = grouped(range(len(arms)), keys.__getitem__)
    return [[arms[at] for at in group] for group in groups.values()]


def models(store: Snapshot, arm: Arm) -> set[str]:
    """The models that the arm served. Its logs outrank the alias that a client was given."""
    return arm.models or _client_models(store, arm)


def layout(arm: Arm) -> set[tuple[object, ...]]:
    """How each of the arm's servers divides its model, where its log says so."""
    return {
        (
            boot.engine,
            boot.role,
            boot.tp_size,
            boot.dp_size or 1,
            boot.pp_size or 1,
            boot.ep_size or 1,
        )
        for boot in arm.boots
        if boot.tp_size
    }


def _differ_in_engine(one: Arm, other: Arm) -> bool:
    mine, theirs = ({boot.engine for boot in arm.boots} for arm in (one, other))
    return bool(mine and theirs and not mine & theirs)


def _client_models(store: Snapshot, arm: Arm) -> set[str]:
    """The models that the arm's responses and benchmark results name."""
    named = (
        _values(store, arm, f"SELECT DISTINCT run, model AS value FROM {table} WHERE model <> ''")
        for table, kind in (("responses", "responses"), ("benchmarks", "benchmark"))
        if kind in arm.kinds and store.holds(table)
    )
    # A server may add the revision to the name, as in `org/model@main`.
    return {model_name(model).partition("@")[0] for found in named for model in found}


def _links(store: Snapshot, arm: Arm) -> set[Hashable]:
    """What the user wrote about the arm, or filed it in, that another arm may share."""
    files = (
        "SELECT DISTINCT s.run, s.path AS value FROM spans s JOIN sources f USING (source_id) "
        "WHERE s.run IS NOT NULL AND f.kind <> 'settings'"
    )
    settings = (
        "SELECT DISTINCT run, key AS value FROM configs "
        "WHERE origin IN ('env-file', 'table', 'run.toml', '--set')"
    )
    paths = _values(store, arm, files)
    engines = frozenset(boot.engine for boot in arm.boots)
    stated = _values(store, arm, settings).difference(_COMMON_KEYS)
    return {
        *(("job", job_name(run.run)) for run in arm.runs),
        *(("run", name) for run in arm.runs for name in (run.run, run.baseline) if name),
        *(("place", engines, place_among_siblings(path)) for path in paths),
        *(("file", path) for path in paths),
        *(("setting", key) for key in stated if not is_identity(key)),
    }


def _run_the_same_kernels(store: Snapshot, one: Arm, other: Arm) -> bool:
    if not ("trace" in one.kinds & other.kinds and store.holds("kernels")):
        return False
    names = "SELECT DISTINCT run, name AS value FROM kernels"
    mine, theirs = (_values(store, arm, names) for arm in (one, other))
    return len(mine & theirs) > _SHARED_KERNELS * max(len(mine), len(theirs))


def _values(store: Snapshot, arm: Arm, sql: str) -> set[str]:
    by_run = store.whole.cached(_values_by_run, sql)
    return {row.value for run in arm.run_names for row in by_run.get(run, [])}


def _values_by_run(store: Snapshot, sql: str) -> dict[str, list[_RunValue]]:
    return grouped(store.select(_RunValue, sql), lambda row: row.run)
