"""`logscope probe`."""

from pathlib import Path
from typing import Annotated

import typer

from logscope.cli.options import COLLECT, Format, FormatOption
from logscope.cli.output import show, show_blocks
from logscope.render.tables import to_json
from logscope.render.text import Line, labelled, sentence
from logscope.wording import command as shell

PANEL = COLLECT
UNFINISHED = 2
group = typer.Typer(
    no_args_is_help=True,
    help="Make the evidence that logs lack. Each probe writes a run folder for `ingest`.",
)
OutputOption = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="DIR", help="The run folder. Default: ./probe-NAME-DATE-TIME."
    ),
]


@group.command()
def streams(output: OutputOption = None, format: FormatOption = Format.TABLE) -> None:
    """Show on this GPU which readers of a cached output need a wait, and what a sync costs.

    Example: logscope probe streams -o cache
    """
    from logscope.probes.folder import choose
    from logscope.probes.streams.scenarios import SYNC, conclusions, run_scenarios
    from logscope.render.probes import scenario_table

    run = choose(output, "streams")
    results = run_scenarios(run)
    first, *rest = words = conclusions(results)
    check = "no-new-syncs", "--run", f"{run.resolve().name}-{SYNC}"
    lines = [sentence(first, 0, "bold"), *map(sentence, rest), *scenario_table(results)]
    _report(format, run, words, [lines], check)


@group.command(context_settings={"allow_interspersed_args": False})
def graph(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCRIPT [ARGS]...]",
            help="A PyTorch script and its arguments. If it has a -o of its own, give ours first.",
        ),
    ] = None,
    output: OutputOption = None,
) -> None:
    """Run a script unmodified, and find its cross-stream races by address. Needs a GPU.

    With no script, it runs a small model with such a race, broken and then fixed.

    Example: logscope probe graph -o races serve.py --batch 32
    """
    from logscope.probes.folder import choose
    from logscope.probes.races.running import record_miniature, record_script
    from logscope.render.probes import as_text, unfinished

    if output is None and words and "-o" in words[1:-1]:
        at = words.index("-o", 1)
        output, words = Path(words[at + 1]), [*words[:at], *words[at + 2 :]]
    run = choose(output, "graph")
    found = [record_script(Path(words[0]), words[1:], run)] if words else record_miniature(run)
    name = run.resolve().name + ("" if words else "-broken")
    _report(Format.TABLE, run, [], list(map(as_text, found)), ("no-races", "--run", name))
    if any(map(unfinished, found)):
        raise typer.Exit(UNFINISHED)


def _report(
    format: Format, run: Path, findings: list[str], blocks: list[list[Line]], check: tuple[str, ...]
) -> None:
    step = f"{shell('ingest', run)} && {shell('verify', *check)}"
    if format == Format.JSON:
        print(to_json({"folder": str(run), "findings": findings, "next_step": step}))
        return
    show_blocks(blocks)
    show([labelled("Next", step)])
