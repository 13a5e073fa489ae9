"""The value that every check returns. Text, JSON, Markdown and JUnit XML are renderings of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from logscope.evidence import Evidence


class Outcome(StrEnum):
    """PASS and FAIL each need evidence. Anything else is INCONCLUSIVE."""

    PASS = "PASS"
    INCONCLUSIVE = "INCONCLUSIVE"
    FAIL = "FAIL"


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
        }


class Skip(NamedTuple):
    """A check that a bare `verify` left out, and why."""

    check: str
    reason: str


def severity(verdict: Verdict) -> int:
    """FAIL outranks INCONCLUSIVE, which outranks PASS."""
    return list(Outcome).index(verdict.verdict)


def exit_code(verdicts: Iterable[Verdict]) -> int:
    """0 for PASS, 1 for any FAIL, else 3; also 3 when nothing was judged."""
    outcomes = {verdict.verdict for verdict in verdicts}
    return 1 if Outcome.FAIL in outcomes else 0 if outcomes == {Outcome.PASS} else 3
