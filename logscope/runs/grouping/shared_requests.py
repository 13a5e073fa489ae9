"""Finds the servers and routers that handled the same requests, from the samples of their ids.

A client can send the same ids to any number of servers, so ids alone do not join two of them. It
takes a KV transfer between the two, or a router that had both behind it at one time.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from logscope.runs.grouping.model import BootDraft, FileSection
from logscope.runs.settings import is_identity
from logscope.sequences import grouped

_LEAST_SHARED = 3
_END_CHARS = 6
_SLACK_S = 60
_MOST_HOLDERS = 64  # an id that more boots hold is a script's constant
_Index = Mapping[str, list[BootDraft]]


class SharedRequests(NamedTuple):
    pairs: list[tuple[BootDraft, BootDraft]]  # servers of one deployment
    behind: dict[FileSection, list[BootDraft]]  # each router's servers


def shared_requests(
    boots: Sequence[BootDraft],
    others: Sequence[FileSection],
    config_of: Callable[[BootDraft], Mapping[str, str]],
) -> SharedRequests:
    """`others` are the sections that no server wrote."""
    holders: dict[str, list[BootDraft]] = {}
    for boot in boots:
        for one in request_ids(boot.sections) | transfer_ids(boot.sections):
            holders.setdefault(one, []).append(boot)
    if not holders:
        return SharedRequests([], {})
    pairs = [
        (boot, peer)
        for boot in boots
        for peer in _holding(transfer_ids(boot.sections), holders)
        if peer is not boot and (boot.role is None or boot.role != peer.role)
        if boot.period.near(peer.period, _SLACK_S)
    ]
    behind = {}
    for router in others:
        found = _holding(request_ids([router]), holders)
        if servers := [boot for boot in found if boot.period.near(router.period, _SLACK_S)]:
            behind[router] = servers
            pairs += _one_deployment(servers, config_of)
    return SharedRequests(pairs, behind)


def request_ids(sections: Iterable[FileSection]) -> set[str]:
    return {one for s in sections for lines in s.summaries for one in lines.request_ids or ()}


def transfer_ids(sections: Iterable[FileSection]) -> set[str]:
    return {one for s in sections for lines in s.summaries for one in lines.transfer_ids or ()}


def _holding(ids: set[str], holders: _Index) -> list[BootDraft]:
    """The boots that share random ids with these, in the order of their starts."""
    held = (one for one in ids & holders.keys() if len(holders[one]) <= _MOST_HOLDERS)
    shared: dict[BootDraft, list[str]] = {}
    for one in held:
        for boot in holders[one]:
            shared.setdefault(boot, []).append(one)
    found = (boot for boot, own in shared.items() if _are_random(own))
    return sorted(found, key=lambda boot: boot.order)


def _are_random(ids: list[str]) -> bool:
    """Counters are alike at one end, however they are padded or dressed up."""
    starts, ends = {one[:_END_CHARS] for one in ids}, {one[-_END_CHARS:] for one in ids}
    return min(len(starts), len(ends)) >= max(_LEAST_SHARED, len(ids) // 2)


def _one_deployment(
    servers: list[BootDraft], config_of: Callable[[BootDraft], Mapping[str, str]]
) -> Iterator[tuple[BootDraft, BootDraft]]:
    """Pair a router's servers that ran at one time.

    Servers of one role that differ in config stay apart, since they may be the arms of a comparison.
    """

    def settings(boot: BootDraft) -> frozenset[tuple[str, str]]:
        return frozenset(item for item in config_of(boot).items() if not is_identity(item[0]))

    by_role = grouped(servers, lambda boot: boot.role)
    if any(len(set(map(settings, alike))) > 1 for alike in by_role.values()):
        return
    for one, other in combinations(servers, 2):
        if one.period.near(other.period, 0):
            yield one, other
