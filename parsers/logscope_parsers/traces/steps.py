"""Tells the ranges that are steps, and what their names say."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from logscope_parsers.deferred import regex_compile

# Where an engine marks no steps, these Python frames do, in a trace that has stacks.
STEP_FRAMES = ("): run_batch", "): execute_model")
# Finds every name that `read_step` could take.
_TRIGGER = r"(?i)step|iter|forward|decode|prefill|execute_|run_batch"

_SGLANG = regex_compile(r"step\[(?P<mode>[A-Z_0-9]+)(?: bs=(?P<size>\d{1,7}))?")
_SGLANG_MODES = {"DECODE": "decode", "TARGET_VERIFY": "decode", "EXTEND": "prefill"}
_BY_REQUESTS = {
    "vllm": regex_compile(r"execute_(?:\d+_)?context_(\d{1,7})\b.*?_generation_(\d{1,7})\b"),
    "trtllm": regex_compile(r".*_forward_step \d+: (\d{1,7}) ctx reqs,.*? (\d{1,7}) gen reqs"),
}
_WORD = r"(?i)(?<![a-z])"
_SIZE = regex_compile(_WORD + r"(?:bs|batch[ _-]?size)[ =:_]*(\d{1,7})(?!\d)")
_NUMBERED = regex_compile(_WORD + r"(?:step|iter|iteration)[ =:#_\[(-]*\d")
_PLAIN = regex_compile(
    r"(?i)\W*(?:(?:decode|prefill|forward|train|model)[ _]?)?"
    r"(?:step|iter|iteration|forward|decode|prefill|run_batch|execute_model)[\W\d_]*"
)
_NOT_SERVING = regex_compile(_WORD + r"(?:captur|warm[ _-]?up|optimizer)")
_PREFILL = regex_compile(_WORD + r"(?:prefill|extend)")


class StepName(NamedTuple):
    tier: int  # where several kinds of range could be the steps, the lowest tier is
    family: str
    mode: str | None = None
    batch_size: int | None = None


def read_step(name: str) -> StepName | None:
    if found := _SGLANG.match(name):
        mode = _SGLANG_MODES.get(found["mode"], found["mode"].lower())
        return StepName(0, "sglang", mode, int(found["size"]) if found["size"] else None)
    for family, pattern in _BY_REQUESTS.items():
        if found := pattern.match(name):
            prefills, decodes = map(int, found.groups())
            mode = "decode" if not prefills else "mixed" if decodes else "prefill"
            return StepName(1, family, mode, prefills + decodes or None)
    if name.startswith("ProfilerStep#"):
        return StepName(3, "ProfilerStep")
    if name.endswith(STEP_FRAMES):
        return StepName(5, "frames")
    if _NOT_SERVING.search(name):
        return None
    size = _SIZE.search(name)
    said = "prefill" if _PREFILL.search(name) else "decode" if "decode" in name.lower() else None
    batch_size = int(size[1]) if size else None
    if _NUMBERED.search(name) or (size and _PLAIN.fullmatch(_SIZE.sub("", name))):
        return StepName(2, "numbered", said, batch_size)
    return StepName(4, "plain", said) if _PLAIN.fullmatch(name) else None


class StepRanges:
    """Keeps the ranges of one process that are of the most telling kind so far."""

    def __init__(self) -> None:
        self._tier: int | None = None
        self._rows: list[dict[str, Any]] = []

    def add(self, ranges: pl.DataFrame) -> None:
        names = ranges.get_column("name").unique()
        suspects = names.filter(names.str.contains(_TRIGGER))
        read = {name: step for name in suspects if (step := read_step(name))}
        best = min((step.tier for step in read.values()), default=None)
        if best is not None and (self._tier is None or best < self._tier):
            self._tier, self._rows = best, []
        if kept := [name for name, step in read.items() if step.tier == self._tier]:
            rows = ranges.filter(pl.col("name").is_in(kept)).iter_rows(named=True)
            self._rows += (row | read[row["name"]]._asdict() for row in rows)

    def outermost(self) -> Iterator[dict[str, Any]]:
        """The steps, in order."""
        busy_until: dict[int, int] = {}
        for row in sorted(self._rows, key=lambda row: (row["start_ns"], -row["end_ns"])):
            if row["end_ns"] > busy_until.get(row["thread"], -(1 << 63)):
                busy_until[row["thread"]] = row["end_ns"]
                yield row
