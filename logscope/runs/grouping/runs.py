"""Step 3: puts boots that belong together into one run."""

from collections.abc import Iterator

from logscope.runs.grouping.folders import ancestors
from logscope.runs.grouping.model import Boot, Named, Run
from logscope.runs.grouping.neighbours import ByPlace, ByTime
from logscope.runs.grouping.union_find import Groups
from logscope.runs.settings import model_name

_EXCERPT_SLACK_S = 60
_ZONES_APART_S = 14 * 3600
_Meeting = tuple[str | None, str]  # a bootstrap address or any, and a folder


def group_boots(boots: list[Boot], named: dict[Boot, Named], declared: set[str]) -> list[Run]:
    """Boots that belong together. `declared` are the folders that hold a run.toml."""
    groups = Groups(boots)
    reasons: dict[Boot, str] = {}
    firsts: dict[tuple[str, ...], Boot] = {}
    for boot in boots:
        for key in _bonds(boot, named, declared):
            groups.join(firsts.setdefault(key, boot), boot)
    unnamed = [boot for boot in boots if boot not in named]
    sides = list(_sides(unnamed, declared))
    paired_boots = {boot for pair in sides for boot in pair}
    matched = {boot for group in groups.all() if paired_boots & {*group} for boot in group}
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
    """Prefill and decode servers that ran together, and have no nearer partner.

    In a pool of many, a pair that earlier pairs already connect is left out.
    """
    prefills, decodes = ([b for b in boots if b.role == role] for role in ("prefill", "decode"))
    waiting = _meeting_places(decodes, prefills, declared)
    pools = Groups([*prefills, *decodes])
    for meeting, mine in _meeting_places(prefills, decodes, declared).items():
        partners = ByTime((decode.period, decode) for decode in waiting.get(meeting, []))
        for prefill in mine:
            for decode in partners.near(prefill.period, _EXCERPT_SLACK_S):
                apart = pools.of(prefill) is not pools.of(decode)
                if apart and _ran_together(prefill, decode, declared):
                    pools.join(prefill, decode)
                    yield prefill, decode


def _meeting_places(
    boots: list[Boot], others: list[Boot], declared: set[str]
) -> dict[_Meeting, list[Boot]]:
    """The boots, by the nearest folder that holds a partner: of their bootstrap address, if any is."""
    by_address: dict[str | None, list[Boot]] = {None: others}
    for other in others:
        if address := other.head.deployment.bootstrap_address:
            by_address.setdefault(address, []).append(other)
    indexes = {
        address: ByPlace((boot.head.source.path, boot.period, boot) for boot in held)
        for address, held in by_address.items()
    }
    found: dict[_Meeting, list[Boot]] = {}
    for boot in boots:
        meetings = (
            (address, place)
            for address in dict.fromkeys((boot.head.deployment.bootstrap_address, None))
            if address in indexes
            for place in (*ancestors(boot.head.source.path), "")
            for other in indexes[address].near(place, boot.period, _EXCERPT_SLACK_S)
            if _ran_together(boot, other, declared)
        )
        if meeting := next(meetings, None):
            found.setdefault(meeting, []).append(boot)
    return found


def _ran_together(one: Boot, other: Boot, declared: set[str]) -> bool:
    slack_s = 0 if one.head.started and other.head.started else _EXCERPT_SLACK_S
    folders = {one.head.source.folder, other.head.source.folder}
    apart = len(folders & declared) > 1 or _differ_in_model(one, other)
    return not apart and one.period.near(other.period, slack_s)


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
