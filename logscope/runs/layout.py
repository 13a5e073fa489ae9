"""How a server numbers its ranks: from the labels that logs print to global ranks."""

from collections.abc import Iterable
from functools import cached_property

from logscope.runs.catalog import Boot
from logscope_parsers.ranks import rank_in_file_name, rank_label

MOST_RANKS = 1 << 16
_MOST_ON_A_NODE = 1024


class Layout:
    """The parallel layout of one server. What its config does not say is read from the labels."""

    def __init__(self, boot: Boot | None, labels: Iterable[str | None], several: bool) -> None:
        """`several`: something shows that there is more than one rank."""
        self._boot, self._several = boot, several
        self._labels = [*(boot.ranks if boot else []), *filter(None, labels)]
        parts = [rank_label(label) for label in self._labels]
        self._tp = (boot and boot.tp_size) or 1 + max((p.tp or 0 for p in parts), default=0)
        self._pp = (boot and boot.pp_size) or 1 + max((p.pp or 0 for p in parts), default=0)
        # With DP attention the TP label counts across the data-parallel ranks.
        pairs = {(p.dp, p.tp) for p in parts if p.dp is not None and p.tp is not None}
        counts_across = bool(pairs) and all(tp >= dp for dp, tp in pairs)
        self._replicated = not (
            boot.dp_attention if boot and boot.dp_attention is not None else counts_across
        )

    def rank(self, label: str | None, path: str = "") -> int | None:
        parts = rank_label(label)
        if parts.rank is not None:
            return parts.rank
        if not parts.names_a_rank:
            if self._boot is None:
                return rank_in_file_name(path)
            several = self._several or (self._boot.world_size or 1) > 1 or self.seen - {0}
            return None if several else 0
        replica = (parts.dp or 0) if self._replicated else 0
        return (replica * self._pp + (parts.pp or 0)) * self._tp + (parts.tp or 0)

    @cached_property
    def seen(self) -> set[int]:
        """The ranks that wrote anything."""
        labelled = (self.rank(label) for label in self._labels if rank_label(label).names_a_rank)
        return {rank for rank in labelled if rank is not None}

    def of_engine(self, engine: int) -> range:
        """The ranks of a data-parallel engine; none unless the config gives its size."""
        size = min(self._tp * self._pp, MOST_RANKS) if self._boot and self._boot.tp_size else 0
        return range(engine * size, (engine + 1) * size)

    def peers(self, ranks: Iterable[int], world_size: int) -> set[int]:
        """The ranks that must stop when these do. Plain data-parallel replicas go on alone."""
        boot, size = self._boot, self._tp * self._pp
        if not (boot and self._replicated and (boot.dp_size or 1) > 1):
            return set(range(world_size))
        replicas = {rank // size for rank in ranks}
        return {rank for rank in range(world_size) if rank // size in replicas}

    def present(self, world_size: int) -> set[int]:
        """The ranks whose logs are here. A server's ranks on one node share their log."""
        boot, seen = self._boot, self.seen
        if not (boot and boot.nnodes):
            return {*range(min(seen), max(seen))} | seen if boot and seen else seen
        each = max(1, world_size // boot.nnodes)
        nodes = {rank // each for rank in seen}.union(boot.nodes)
        return {rank for rank in range(world_size) if rank // each in nodes}

    def neighbours(self, ranks: Iterable[int]) -> set[int]:
        """These ranks, and those that are known to share a node with one."""
        boot = self._boot
        known = boot and boot.nnodes and boot.world_size and boot.world_size // boot.nnodes
        each = min(known or 1, _MOST_ON_A_NODE)
        firsts = {rank - rank % each for rank in ranks}
        return {first + at for first in firsts for at in range(each)}
