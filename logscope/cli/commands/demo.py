"""`logscope demo`."""

import os
import shlex
from contextlib import suppress
from typing import Annotated

from logscope.cli.options import SHOW
from logscope.cli.parameters import Option
from logscope.prose import command as shell
from logscope.render import blocks as b
from logscope.render.terminal import show
from logscope.wording import count

PANEL = SHOW
# Not ./.logscope: a sample must never become the default baseline of a real run.
_STORE = ".logscope-demo"


def command(
    store: Annotated[
        str | None, Option(metavar="DIR", help=f"Default: $LOGSCOPE_STORE, else ./{_STORE}.")
    ] = None,
) -> None:
    """Ingest the packaged sample incidents, and walk through them.

    Example: logscope demo
    """
    from logscope.cli import build
    from logscope.demo import chapters, samples_folder
    from logscope.ingestion.ingest import ingest

    store = store or os.environ.get("LOGSCOPE_STORE") or _STORE
    summary = ingest([str(samples_folder())], store)
    files, runs = count(len(summary.files), "sample file"), count(len(summary.runs), "run")
    show(
        [
            b.Paragraph(
                f"Read {files} as {runs}. The responses, and the logs of A and B, are synthetic."
            )
        ]
    )
    for chapter in chapters():
        print()
        show([b.Heading(chapter.title), b.Paragraph(chapter.story)])
        for step in chapter.steps:
            words = shlex.split(step.command)
            print()
            show([b.Paragraph(step.question), b.Paragraph("$ " + shell(*words))])
            with suppress(SystemExit):  # a verdict's exit code
                build(words[0])([*words, "--store", store], prog_name="logscope")
    steps = shell("dashboard", "--store", store), shell("ingest", "YOUR_LOGS")
    print()
    show([b.Fields([("Next", step) for step in steps])])
