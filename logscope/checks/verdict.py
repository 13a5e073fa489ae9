"""The value that every check returns. Text, JSON, Markdown and JUnit XML are renderings of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self

from logscope.evidence import Evidence
from logscope.prose import commands_in
from logscope.wording import listing


class Outcome(StrEnum):
    """PASS and FAIL each need evidence. Anything else is INCONCLUSIVE."""

    PASS = "PASS"
    INCONCLUSIVE = "INCONCLUSIVE"
    FAIL = "FAIL"


class ReasonCode(StrEnum):
    """Why a verdict is what it is. A member is a code, and its outcome unless INCONCLUSIVE."""

    outcome: Outcome

    def __new__(cls, code: str, outcome: Outcome = Outcome.INCONCLUSIVE) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.outcome = code, outcome
        return member


class CommonReason(ReasonCode):
    """The reasons that the framework gives, whatever the check."""

    MISREAD_SETTING = "misread-setting"
    NO_RUN = "no-run"
    NO_TRACE = "no-trace"
    READ_IN_PART = "read-in-part"
    UNREAD_FILE = "unread-file"
    INVALID_SETTINGS = "invalid-settings"
    UNREADABLE_RECORDS = "unreadable-records"
    SAME_DATA = "same-data"
    COUNTED_TWICE = "counted-twice"
    UNCLEAR_BASELINE = "unclear-baseline"


@dataclass(frozen=True)
class Verdict:
    """One check's answer about one run."""

    check: str
    verdict: Outcome
    run: str | None
    baseline: str | None
    summary: str
    evidence: tuple[Evidence, ...] = ()
    next_step: str = ""
    scope: str = ""  # such as `bs <= 32`
    details: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    # For a reader or a chart. Its keys differ between checks, and may change between releases.
    numbers: Mapping[str, Any] = field(default_factory=dict)
    reason: str = ""  # a code for programs, such as `soak-too-short`

    def to_dict(self) -> dict[str, Any]:
        """The form that `--format json` prints."""
        return {
            "check": self.check,
            "verdict": self.verdict.value,
            "run": self.run,
            "baseline": self.baseline,
            "summary": self.summary,
            "evidence": [place._asdict() for place in self.evidence],
            "next_step": self.next_step,
            "scope": self.scope,
            "details": list(self.details),
            "assumptions": list(self.assumptions),
            "numbers": dict(self.numbers),
            "reason": self.reason,
            "commands": commands_in(self.next_step),
        }


class Skip(NamedTuple):
    """A check that a bare `verify` left out, and why."""

    check: str
    reason: str


def severity(verdict: Verdict) -> int:
    """FAIL outranks INCONCLUSIVE, which outranks PASS."""
    return list(Outcome).index(verdict.verdict)


def tally(verdicts: Iterable[Verdict]) -> str:
    """`2 PASS and 1 FAIL`."""
    outcomes = [verdict.verdict for verdict in verdicts]
    return listing(f"{outcomes.count(one):,} {one}" for one in Outcome if one in outcomes)


def exit_code(verdicts: Iterable[Verdict]) -> int:
    """0 for PASS, 1 for any FAIL, else 3; also 3 when nothing was judged."""
    outcomes = {verdict.verdict for verdict in verdicts}
    return 1 if Outcome.FAIL in outcomes else 0 if outcomes == {Outcome.PASS} else 3
