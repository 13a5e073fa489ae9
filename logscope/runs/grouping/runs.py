"""Step 3: puts boots that belong together into one run."""

from collections.abc import Iterator

from logscope.runs.grouping.model import Boot, Named, Run
from logscope.runs.grouping.union_find import Groups
from logscope.runs.settings import model_name

_EXCERPT_SLACK_S = 60
_ZONES_APART_S = 14 * 3600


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
            score = scores[prefill, decode] = (same, one.proximity(other))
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
