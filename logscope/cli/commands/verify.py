"""`logscope verify`."""

import inspect
from dataclasses import fields
from enum import StrEnum
from typing import Annotated, Any

import typer

from logscope.checks.thresholds import Thresholds
from logscope.cli.options import FORMAT, JUDGE, SinceOption, StoreOption, UntilOption
from logscope.cli.output import show, warn
from logscope.render.tables import to_json
from logscope.store.window import window

PANEL = JUDGE


class VerdictFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    JUNIT = "junit"


def command(
    checks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CHECK]...", help="Such as capture-preserved. Default: all that apply."
        ),
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="The run to judge, or NAME@2. Default: the newest. May be repeated.",
        ),
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="What to compare it with. Default: run.toml's, else an earlier run.",
        ),
    ] = None,
    config: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Checks and thresholds. Default: ./logscope.toml, if there is one."
        ),
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = None,
    format: Annotated[VerdictFormat, FORMAT] = VerdictFormat.TABLE,
    **thresholds: Any,
) -> None:
    """Judge a run: PASS (exit 0), FAIL (1) or INCONCLUSIVE (3), with the evidence and the next step.

    Example: logscope verify capture-preserved --run server@2 --baseline server@1 --max-bs 32
    """
    from logscope.checks.gates import find_gates
    from logscope.checks.verdict import exit_code
    from logscope.checks.verifying import verify
    from logscope.render import verdicts as render
    from logscope.store.snapshot import read

    gates = find_gates(config)
    flags = {name: value for name, value in thresholds.items() if value is not None}
    limits = Thresholds.of(gates.thresholds | flags)
    per_check = {k: Thresholds.of(gates.thresholds | v | flags) for k, v in gates.per_check.items()}
    asked = checks or gates.checks, run or gates.run, baseline or gates.baseline
    verdicts, skipped = read(
        store, lambda snapshot: verify(snapshot, *asked, limits, per_check), window(since, until)
    )
    if format == VerdictFormat.JSON:
        print(to_json([verdict.to_dict() for verdict in verdicts]))
        if skipped:
            warn(f"Skipped: {render.skip_list(skipped)}")
    elif format == VerdictFormat.TABLE:
        show(render.as_text(verdicts, skipped))
    else:
        print(
            (render.as_junit if format == VerdictFormat.JUNIT else render.as_markdown)(
                verdicts, skipped
            )
        )
    raise typer.Exit(exit_code(verdicts))


def _with_threshold_flags() -> inspect.Signature:
    """typer reads the signature, so each threshold is declared once, in `Thresholds`."""
    *fixed, _ = inspect.signature(command).parameters.values()
    for option in fields(Thresholds):
        default = "" if option.default is None else f" Default: {option.default:g}."
        flag = typer.Option(help=option.metadata["help"] + default, rich_help_panel="Thresholds")
        annotation = Annotated[option.metadata["type"] | None, flag]  # type: ignore[name-defined]
        kind = inspect.Parameter.KEYWORD_ONLY
        fixed.append(inspect.Parameter(option.name, kind, default=None, annotation=annotation))
    return inspect.Signature(fixed)


command.__signature__ = _with_threshold_flags()  # type: ignore[attr-defined]
command.__annotations__ = {
    p.name: p.annotation for p in inspect.signature(command).parameters.values()
}
