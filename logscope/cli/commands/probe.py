"""`logscope probe`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

from logscope.cli.options import COLLECT, Format, FormatOption
from logscope.cli.output import show_answer
from logscope.cli.parameters import Argument, Option, Subcommands, as_command
from logscope.errors import LogscopeError
from logscope.prose import command as shell
from logscope.render import blocks as b

PANEL = COLLECT
UNFINISHED = 2
OutputOption = Annotated[
    Path | None,
    Option(
        "--output", "-o", metavar="DIR", help="The run folder. Default: ./probe-NAME-DATE-TIME."
    ),
]


def server(
    url: Annotated[str, Argument(metavar="URL", help="An OpenAI-compatible server.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="Default: the one that it serves.")
    ] = None,
    concurrency: Annotated[
        str | None,
        Option(metavar="N", help="Conversations at once, or a sweep such as 1,8,32. Default: 32."),
    ] = None,
    trials: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Conversations at each concurrency, and no fewer than it. Default: 100.",
        ),
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="Keep the load up for at least this long.")
    ] = None,
    timeout: Annotated[
        float,
        Option(metavar="SECONDS", help="A request that is silent this long has stalled."),
    ] = 60,
    seed: Annotated[int, Option(metavar="N", help="Picks the questions.")] = 0,
    replay: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Send these chat requests, as JSON lines, in place of the questions.",
        ),
    ] = None,
    call: Annotated[
        list[str] | None,
        Option(
            metavar="ROUTE",
            help="POST to this route at intervals; JSON may follow it. Repeat it for a cycle.",
        ),
    ] = None,
    every: Annotated[
        float, Option(metavar="SECONDS", help="The time between two rounds of --call.")
    ] = 120,
    output: OutputOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Drive a server with conversations and tool calls whose answers are known, and save them.

    The key is read from OPENAI_API_KEY, and never saved. Ctrl-C keeps what was collected.

    Example: logscope probe server http://127.0.0.1:30000 --concurrency 32 -o overlap-off
    """
    from logscope.probes.folder import choose
    from logscope.probes.server.driver import drive
    from logscope.probes.server.plan import LoadPlan
    from logscope.probes.server.report import blocks, findings

    plan = LoadPlan.of(
        url, model, concurrency, trials, minutes, timeout, seed, replay, call or (), every
    )
    run = choose(output, "server")
    with _progress_bar() as progress:
        result = drive(plan, run, progress)
    if not result.levels:
        raise LogscopeError("Interrupted before any response was collected.")
    if result.showed_nothing:
        raise LogscopeError(
            f"No conversation was completed. Most often: {result.commonest_error}. "
            f"The failed requests are in {run}."
        )
    check = "corruption-fixed", "--run", run.resolve().name
    _report(format, run, findings(result), blocks(result), check)


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and silence elsewhere."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Connecting", total=1)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


def streams(output: OutputOption = None, format: FormatOption = Format.TABLE) -> None:
    """Show on this GPU which readers of a cached output need a wait, and what a sync costs.

    Example: logscope probe streams -o cache
    """
    from logscope.probes.folder import choose
    from logscope.probes.streams.scenarios import SYNC, conclusions, run_scenarios

    run = choose(output, "streams")
    results = run_scenarios(run)
    words = conclusions(results)
    check = "no-new-syncs", "--run", f"{run.resolve().name}-{SYNC}"
    rows = [(one.scenario, one.reads, one.stale, f"{one.forward_ms:.2f}") for one in results]
    table = b.Table(["scenario", "reads", "stale", "ms a forward"], rows, right=[3])
    _report(format, run, words, [*b.answered(words), table], check)


def graph(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="SCRIPT ARGS",
            help="A PyTorch script and its arguments. Give our options ahead of it.",
        ),
    ] = None,
    output: OutputOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run a script unmodified, and find its cross-stream races by address. Needs a GPU.

    With no script, it runs a small model with such a race, broken and then fixed.

    Example: logscope probe graph -o races serve.py --batch 32
    """
    from logscope.probes.folder import choose
    from logscope.probes.races.running import record_example, record_script
    from logscope.render.probes import blocks
    from logscope.sentences.probes import findings, pair, remedy, unfinished

    if output is None and words and "-o" in words[1:-1]:
        at = words.index("-o", 1)
        output, words = Path(words[at + 1]), [*words[:at], *words[at + 2 :]]
    run = choose(output, "graph")
    with redirect_stdout(sys.stderr if format == Format.JSON else sys.stdout):
        found = [record_script(Path(words[0]), words[1:], run)] if words else record_example(run)
    said = []
    for one in found:
        said += [*findings(one), *(f"{pair(race)} {remedy(race)}" for race in one.races)]
    name = run.resolve().name + ("" if words else "-broken")
    shown = [block for one in found for block in blocks(one)]
    _report(format, run, said, shown, ("no-races", "--run", name))
    if any(map(unfinished, found)):
        sys.exit(UNFINISHED)


def _report(
    format: Format, run: Path, findings: list[str], blocks: list[b.Block], check: tuple[str, ...]
) -> None:
    step = shell("ingest", run) + " && " + shell("verify", *check)
    document = {"folder": str(run), "findings": findings, "next_step": step}
    show_answer(format, document, [*blocks, b.Fields([("Next", step)])])


command = Subcommands(
    "Make the evidence that logs lack. Each probe writes a run folder for `ingest`.",
    [as_command(server), as_command(streams), as_command(graph, allow_interspersed_args=False)],
)
