"""Tells corrupt responses from healthy ones. docs/corruption.md gives each rule.

A false alarm costs more than a miss: it fails a good fix, while a miss only lowers a rate.
"""

from collections.abc import Sequence

from logscope_parsers.responses.detectors import answers, characters, loops, stutters, tools
from logscope_parsers.responses.detectors.damage import Batch, Damage
from logscope_parsers.responses.response import Response

# The first that fires names the damage, so the more telling ones come first.
DETECTORS = (
    loops.LOOP,
    characters.SPECIAL_TOKEN,
    characters.GARBLED,
    stutters.STUTTER,
    characters.MIXED_SCRIPTS,
    characters.DEBRIS,
    answers.EMPTY,
    answers.SILENT_TOKENS,
    tools.TOOL_JSON,
    tools.TOOL_SCHEMA,
    answers.KNOWN_ANSWER,
)

Verdict = tuple[str | None, str, str, int, int, str]  # the columns from `detector` to `quote`


def judge(responses: Sequence[Response]) -> list[Verdict | None]:
    """For each response, its damage; or a remark, which has no detector; or nothing."""
    batch = Batch(responses)
    verdicts: list[Verdict | None] = [None] * len(responses)
    for detector in DETECTORS:
        for damage in filter(None, detector.find(batch)):
            at = damage.passage.owner
            excused = detector.yields_to_known_answer and answers.is_right(responses[at])
            if verdicts[at] is None and not excused:
                verdicts[at] = _verdict(detector.name, damage)
    for remark in tools.wrong_types(batch):
        verdicts[remark.passage.owner] = verdicts[remark.passage.owner] or _verdict(None, remark)
    return verdicts


def _verdict(detector: str | None, damage: Damage) -> Verdict:
    return detector, damage.reason, damage.passage.part, damage.start, damage.end, damage.quote
