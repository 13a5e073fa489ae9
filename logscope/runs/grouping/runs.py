"""Step 3: puts boots that belong together into one run."""

from collections.abc import Iterator

from logscope.runs.grouping.folders import ancestors
from logscope.runs.grouping.model import BootDraft, RunDraft, RunName
from logscope.runs.grouping.neighbours import ByPlace, ByTime
from logscope.runs.settings import model_name
from logscope.runs.union_find import DisjointSets
from logscope.sequences import grouped

EXCERPT_SLACK_S = 60
PARTNERS = {"prefill": "decode", "decode": "prefill"}
_ZONES_APART_S = 14 * 3600
_Scope = tuple[str | None, str]  # a bootstrap address or any, and a folder


def group_boots(
    boots: list[BootDraft],
    named: dict[BootDraft, RunName],
    run_folders: set[str],
    sharing: list[tuple[BootDraft, BootDraft]],
) -> list[RunDraft]:
    """Put boots that belong together into runs.

    `run_folders` are the folders with a run.toml. The pairs in `sharing` handled the same requests.
    """
    groups = DisjointSets(boots)
    firsts: dict[tuple[str, ...], BootDraft] = {}
    for boot in boots:
        for key in _join_keys(boot, named, run_folders):
            groups.join(firsts.setdefault(key, boot), boot)
    unnamed = [boot for boot in boots if boot not in named]
    pairs = list(_prefill_decode_pairs(unnamed, run_folders))
    paired_boots = {boot for pair in pairs for boot in pair}
    matched = {boot for group in groups.all() if paired_boots & {*group} for boot in group}
    pairs += _only_pair_in_folder([boot for boot in unnamed if boot not in matched])
    for prefill, decode in pairs:
        groups.join(prefill, decode)
    prefills = {prefill for prefill, _ in pairs}
    joined_by_ids = set()
    for one, other in sharing:
        is_free = one not in named and other not in named
        apart = groups.of(one) is not groups.of(other)
        if is_free and apart and not _are_set_apart(one, other, run_folders):
            groups.join(one, other)
            joined_by_ids.add(one)
    runs = []
    for group in groups.all():
        group.sort(key=lambda boot: boot.order)
        first = group[0]
        if first in named:
            runs.append(RunDraft(group, named[first].reason, named[first].name, fixed_name=True))
        elif not joined_by_ids.isdisjoint(group):
            runs.append(RunDraft(group, "servers that handled the same requests"))
        else:
            paired = not prefills.isdisjoint(group)
            runs.append(RunDraft(group, _reason(group, run_folders, paired)))
    return runs


def _join_keys(
    boot: BootDraft, named: dict[BootDraft, RunName], run_folders: set[str]
) -> Iterator[tuple[str, ...]]:
    if boot in named:
        yield "named", named[boot].name
        return
    for source in (section.source for section in boot.sections):
        yield "stream", source.folder, "" if source.folder in run_folders else source.log_name


def _reason(boots: list[BootDraft], run_folders: set[str], paired: bool) -> str:
    sources = [section.source for boot in boots for section in boot.sections]
    if any(source.folder in run_folders for source in sources):
        return "a folder with a run.toml"
    if paired:
        return "prefill and decode sides of one deployment"
    if len({source.log_name + source.folder for source in sources}) > 1:
        repeats = any(source.repeats_source for source in sources)
        return "snapshots of one log" if repeats else "nodes of one launch"
    return "pieces of one log" if len({s.path for s in sources}) > 1 else "one server log"


def _prefill_decode_pairs(
    boots: list[BootDraft], run_folders: set[str]
) -> Iterator[tuple[BootDraft, BootDraft]]:
    """Prefill and decode servers that ran together, and have no nearer partner.

    In a pool of many, a pair that earlier pairs already connect is left out.
    """
    waiting = partner_scopes(boots, "decode", run_folders)
    pools = DisjointSets(boot for boot in boots if boot.role in PARTNERS)
    for scope, mine in partner_scopes(boots, "prefill", run_folders).items():
        partners = ByTime((decode.period, decode) for decode in waiting.get(scope, []))
        for prefill in mine:
            for decode in partners.near(prefill.period, EXCERPT_SLACK_S):
                apart = pools.of(prefill) is not pools.of(decode)
                if apart and _ran_together(prefill, decode, run_folders):
                    pools.join(prefill, decode)
                    yield prefill, decode


def partner_scopes(
    boots: list[BootDraft], role: str, run_folders: set[str]
) -> dict[_Scope, list[BootDraft]]:
    """Group one role's boots by the nearest folder with a partner, best of their bootstrap address."""
    others = [boot for boot in boots if boot.role == PARTNERS[role]]
    by_address: dict[str | None, list[BootDraft]] = {None: others}
    for other in others:
        if address := other.primary.deployment.bootstrap_address:
            by_address.setdefault(address, []).append(other)
    indexes = {
        address: ByPlace((boot.primary.source.path, boot.period, boot) for boot in candidates)
        for address, candidates in by_address.items()
    }
    found: dict[_Scope, list[BootDraft]] = {}
    for boot in (boot for boot in boots if boot.role == role):
        scopes = (
            (address, place)
            for address in dict.fromkeys((boot.primary.deployment.bootstrap_address, None))
            if address in indexes
            for place in (*ancestors(boot.primary.source.path), "")
            for other in indexes[address].near(place, boot.period, EXCERPT_SLACK_S)
            if _ran_together(boot, other, run_folders)
        )
        if scope := next(scopes, None):
            found.setdefault(scope, []).append(boot)
    return found


def _ran_together(one: BootDraft, other: BootDraft, run_folders: set[str]) -> bool:
    slack_s = 0 if one.primary.started and other.primary.started else EXCERPT_SLACK_S
    return not _are_set_apart(one, other, run_folders) and one.period.near(other.period, slack_s)


def _are_set_apart(one: BootDraft, other: BootDraft, run_folders: set[str]) -> bool:
    folders = {one.primary.source.folder, other.primary.source.folder}
    return len(folders & run_folders) > 1 or _differ_in_model(one, other)


def _only_pair_in_folder(boots: list[BootDraft]) -> Iterator[tuple[BootDraft, BootDraft]]:
    """Pair a folder's only prefill and decode servers even if their times do not overlap, since one
    may have been idle, or in another time zone."""
    for candidates in grouped(boots, lambda boot: boot.primary.source.folder).values():
        if sorted(boot.role or "" for boot in candidates) == ["decode", "prefill"]:
            decode, prefill = sorted(candidates, key=lambda boot: boot.role or "")
            gap_s = prefill.period.gap_s(decode.period) or 0
            if gap_s <= _ZONES_APART_S and not _differ_in_model(prefill, decode):
                yield prefill, decode


def _differ_in_model(*boots: BootDraft) -> bool:
    return len({model_name(model) for b in boots if (model := b.primary.deployment.model)}) > 1
