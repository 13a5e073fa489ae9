"""Tells apart the processes of a Kineto trace that was merged from those of several ranks.

Kineto traces one process, and correlation ids repeat from one process to the next. Taken for one,
two ranks would look like one program whose every launch runs on two streams.
"""

from collections.abc import Iterable

import polars as pl
import regex

from logscope_parsers.errors import BadInput

_LABEL = regex.compile(r"\[[^\]]*\]")  # SGLang's merger writes each pid as `[TP01-DP00] 4321`


class Inseparable(BadInput):
    """No row of the trace can be judged."""


class Processes:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}  # by label
        self._callers: dict[str, str] = {}  # by label, the pid of its host calls

    @property
    def are_labelled(self) -> bool:
        return any(self._numbers)

    def numbered(self, pids: Iterable[object], are_calls: bool) -> pl.Series:
        """For each event's `pid`, the number of its process. A GPU's events have a pid of their own."""
        texts = list(map(str, pids))
        numbers = {}
        for pid in dict.fromkeys(texts):
            label = found[0] if (found := _LABEL.match(pid)) else ""
            numbers[pid] = self._numbers.setdefault(label, len(self._numbers))
            if are_calls and pid != "None" and self._callers.setdefault(label, pid) != pid:
                raise Inseparable(
                    "it merges the traces of several processes, whose GPU work cannot be told "
                    "apart; ingest each rank's own trace"
                )
        return pl.Series(list(map(numbers.__getitem__, texts)), dtype=pl.Int64)
