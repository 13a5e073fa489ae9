"""`logscope verify`."""

import sys
from dataclasses import Field, asdict, fields, make_dataclass
from enum import StrEnum
from typing import Annotated, Any

from logscope.cli.options import FORMAT, JUDGE, Reading
from logscope.cli.output import show_answer, warn
from logscope.cli.parameters import Argument, Option
from logscope.thresholds import Thresholds

PANEL = JUDGE


class VerdictFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    JUNIT = "junit"


def _flag(threshold: Field[Any]) -> tuple[str, object, None]:
    """None if it is not given, so that logscope.toml can speak."""
    default = "" if threshold.default is None else f" Default: {threshold.default:g}."
    option = Option(metavar="N", help=threshold.metadata["help"] + default)
    return threshold.name, Annotated[threshold.metadata["type"] | None, option], None


_Flags = make_dataclass("_Flags", map(_flag, fields(Thresholds)))


def command(
    *,
    checks: Annotated[
        list[str] | None,
        Argument(metavar="CHECK", help="Such as capture-preserved. Default: all that apply."),
    ] = None,
    run: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="The run to judge, or NAME@2. Default: the newest. May be repeated.",
        ),
    ] = None,
    baseline: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="What to compare it with. Default: run.toml's, else an earlier run. May be repeated.",
        ),
    ] = None,
    config: Annotated[
        str | None,
        Option(
            metavar="FILE", help="Checks and thresholds. Default: ./logscope.toml, if there is one."
        ),
    ] = None,
    reading: Reading,
    format: Annotated[VerdictFormat, FORMAT] = VerdictFormat.TABLE,
    thresholds: _Flags,  # type: ignore[valid-type]
) -> None:
    """Judge a run: PASS (exit 0), FAIL (1) or INCONCLUSIVE (3), with the evidence and the next step.

    Example: logscope verify capture-preserved --run server@2 --baseline server@1 --max-bs 32
    """
    from logscope.checks.gates import find_gates
    from logscope.checks.verdict import exit_code
    from logscope.render import verdicts as render

    question = find_gates(config).question(checks, run, baseline, asdict(thresholds))
    verdicts, skipped = reading.ask(question.answer)
    if format == VerdictFormat.JUNIT:
        print(render.as_junit(verdicts, skipped))
    else:
        show_answer(format, [one.to_dict() for one in verdicts], render.blocks(verdicts, skipped))
    if format == VerdictFormat.JSON and skipped:
        warn(f"Skipped: {render.skip_list(skipped)}")
    sys.exit(exit_code(verdicts))
