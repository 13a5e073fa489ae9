"""Pods: their names and roles, and the runs that are pods of one deployment.

Grouping keeps servers apart unless their start-up lines tie them together, and a pod's log has
often lost those. A limit such as imbalance shows only when the pods are judged together.
"""

import re
from datetime import datetime, timedelta
from heapq import nlargest
from pathlib import PurePosixPath

from logscope.analyses.bottleneck.imbalance import Peer
from logscope.analyses.incidents.events import stored_events
from logscope.runs.catalog import Arm, Boot, catalog
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.event_kinds import DEATHS, Kind
from logscope_parsers.ranks import rank_label

# Kubernetes ends the name of a Deployment's pod with two hashes, which it writes without vowels.
_POD = re.compile(
    r"(?P<deployment>.+)-[b-df-hj-np-tv-z2-9]{6,10}-[b-df-hj-np-tv-z2-9]{5}(?![a-z0-9])"
)
_REPLICA = re.compile(r"(?P<deployment>.*?(?:pod|replica|worker|prefill|decode))[-_]?[0-9]{1,3}$")
_ROLE = re.compile(r"(?<![a-z])(prefill|decode)(?![a-z])")
_SAME_TIME = timedelta(minutes=1)


class ServerNames:
    """Names the servers of an arm."""

    def __init__(self, arm: Arm) -> None:
        paths = {boot.path for boot in arm.boots}
        self._namesakes = grouped(paths, lambda path: PurePosixPath(path).name)

    def of(self, path: str, tag: str = "") -> str:
        """The tag, or the file's name; or its folder's, if that is a pod or files are namesakes."""
        file = PurePosixPath(path)
        shared = any(other != path for other in self._namesakes.get(file.name, []))
        in_pod = _POD.match(file.parent.name) or _REPLICA.match(file.parent.name)
        stem = re.sub(r"(?:\.(?:log|txt|out|gz|zst|xz|bz2))+$", "", file.name)
        return tag or (file.parent.name if shared or in_pod else stem)


def role_of(boot: Boot | None, server: str) -> str | None:
    """The boot's role. A pod whose start-up does not say is taken at its name."""
    if boot and boot.role:
        return boot.role
    named = set(_ROLE.findall(server.lower()))
    return named.pop() if len(named) == 1 else None


def fleet_of(store: Snapshot, arm: Arm) -> Arm:
    """The arm with the runs that served beside it as pods of the same deployment, if any did."""
    if len(arm.selections) > 1 or arm.selections[0].epoch:
        return arm
    return store.whole.cached(_fleets).get(arm.selections[0].run, arm)


def peers(store: Snapshot, arm: Arm) -> list[Peer]:
    """Every rank of the arm that was up. An idle one writes no line, so its log's end is no end."""
    ended = {
        event.boot_id
        for run in arm.run_names
        for event in stored_events(store, run)
        if event.kind in (*DEATHS, Kind.SHUTDOWN)
    }
    names = ServerNames(arm)
    last_starts = nlargest(
        2, ((b.first_ts, b.boot_id) for b in arm.boots if b.started and b.first_ts)
    )
    found = []
    for boot in arm.boots:
        since = boot.ready_ts or boot.first_ts
        if not (since and boot.last_ts):
            continue
        replaced = any(ts >= boot.last_ts for ts, other in last_starts if other != boot.boot_id)
        until = boot.last_ts if replaced or boot.boot_id in ended else datetime.max
        ranks = {rank_label(rank).dp for rank in boot.ranks} - {None}
        role = role_of(boot, names.of(boot.path))
        found += [Peer(role, since, until)] * max(1, len(ranks))
    return found


def _deployment(boot: Boot) -> tuple[str, str] | None:
    """The folder that holds a pod's files, and its name up to its role."""
    file = PurePosixPath(boot.path)
    for place, name in ((file, file.name.partition(".")[0]), (file.parent, file.parent.name)):
        if pod := _POD.match(name) or _REPLICA.match(name):
            return str(place.parent), _ROLE.split(pod["deployment"])[0]
    return None


def _fleets(store: Snapshot) -> dict[str, Arm]:
    pods = [
        (deployment, run.first_ts, run.last_ts, run.run)
        for arm in catalog(store).each()
        for run in arm.runs
        if arm.boots and run.first_ts and run.last_ts
        if (deployment := _deployment(arm.boots[0]))
    ]
    fleets: list[list[str]] = []
    for alike in grouped(sorted(pods), lambda pod: pod[0]).values():
        fleets.append([])
        reached = alike[0][2]
        for _, first, last, name in alike:
            if first > reached + _SAME_TIME:
                fleets.append([])
            fleets[-1].append(name)
            reached = max(reached, last)
    return {run: arm for arm in map(catalog(store).arm, fleets) for run in arm.run_names}
