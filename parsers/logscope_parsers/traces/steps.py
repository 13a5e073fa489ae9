"""Tells the ranges that are steps, and what their names say."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

# Finds every name that `read_step` could take. It is run by polars.
TRIGGER = r"(?i)step|iter|forward|decode|prefill|execute_|run_batch"

_SGLANG = regex.compile(r"step\[(?P<mode>[A-Z_0-9]+)(?: bs=(?P<size>\d{1,7}))?")
_SGLANG_MODES = {"DECODE": "decode", "TARGET_VERIFY": "decode", "EXTEND": "prefill"}
_BY_REQUESTS = {
    "vllm": regex.compile(r"execute_(?:\d+_)?context_(\d{1,7})\b.*?_generation_(\d{1,7})\b"),
    "trtllm": regex.compile(r".*_forward_step \d+: (\d{1,7}) ctx reqs,.*? (\d{1,7}) gen reqs"),
}
_WORD = r"(?i)(?<![a-z])"
_SIZE = regex.compile(_WORD + r"(?:bs|batch[ _-]?size)[ =:_]*(\d{1,7})(?!\d)")
_NUMBERED = regex.compile(_WORD + r"(?:step|iter|iteration)[ =:#_\[(-]*\d")
_PLAIN = regex.compile(
    r"(?i)\W*(?:(?:decode|prefill|forward|train|model)[ _]?)?"
    r"(?:step|iter|iteration|forward|decode|prefill|run_batch|execute_model)[\W\d_]*"
)
_NOT_SERVING = regex.compile(_WORD + r"(?:captur|warm[ _-]?up|optimizer)")
_PREFILL = regex.compile(_WORD + r"(?:prefill|extend)")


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
    if _NOT_SERVING.search(name):
        return None
    size = _SIZE.search(name)
    said = "prefill" if _PREFILL.search(name) else "decode" if "decode" in name.lower() else None
    batch_size = int(size[1]) if size else None
    if _NUMBERED.search(name) or (size and _PLAIN.fullmatch(_SIZE.sub("", name))):
        return StepName(2, "numbered", said, batch_size)
    return StepName(4, "plain", said) if _PLAIN.fullmatch(name) else None


def choose_steps(ranges: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """One process's steps, in order: the outermost ranges of the most telling kind."""
    named = [(row, step) for row in ranges if (step := read_step(row["name"]))]
    tier = min((step.tier for _, step in named), default=0)
    busy_until: dict[int, int] = {}
    for row, step in sorted(named, key=lambda pair: (pair[0]["start_ns"], -pair[0]["end_ns"])):
        if step.tier == tier and row["end_ns"] > busy_until.get(row["thread"], -(1 << 63)):
            busy_until[row["thread"]] = row["end_ns"]
            yield row | {"family": step.family, "mode": step.mode, "batch_size": step.batch_size}
