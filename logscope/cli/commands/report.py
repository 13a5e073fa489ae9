"""`logscope report`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from logscope.cli.options import SHOW, AllOption, StoreOption
from logscope.cli.output import warn
from logscope.cli.parameters import Option

PANEL = SHOW


class ReportFormat(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"


def command(
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Where to write. Default: stdout."),
    ] = None,
    run: Annotated[
        str | None,
        Option(metavar="NAME", help="The run, or NAME@2. Default: the newest server."),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="Default: as `verify` picks it.")
    ] = None,
    redact: Annotated[
        bool,
        Option("--redact", help="Replace hosts, addresses, paths, prompts and responses."),
    ] = False,
    store: StoreOption = None,
    format: Annotated[
        ReportFormat | None,
        Option(help="Default: markdown for stdout or *.md, else html."),
    ] = None,
    issue: Annotated[
        bool,
        Option("--issue", help="Write a redacted bug report for the engine's maintainers."),
    ] = False,
    all: AllOption = False,
) -> None:
    """Write the findings, verdicts, charts and evidence as one HTML file, or as Markdown.

    Example: logscope report -o incident.html --redact
    """
    from logscope.review.focus import choose
    from logscope.review.report import save, wants_html, written
    from logscope.store.snapshot import read

    file = None if output == Path("-") else output
    html = format == ReportFormat.HTML if format else wants_html(file, issue)
    text = read(store, lambda s: written(s, choose(s, run, baseline), html, redact, issue))
    if file is None:
        sys.stdout.buffer.write(text.encode())
        return
    save(text, file)
    caution = " Read it before you send it: redaction goes by patterns."
    warn(f"Wrote {file}.{caution if redact or issue else ''}")
