"""`logscope dashboard`."""

from typing import Annotated

import click

from logscope.cli.options import SHOW, StoreOption
from logscope.cli.parameters import Option

PANEL = SHOW


def command(
    store: StoreOption = None,
    address: Annotated[
        str,
        Option(metavar="HOST", help="Where to listen. The dashboard has no login."),
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        Option(
            type=click.IntRange(1, 65535),
            metavar="N",
            help="Default: the first free one from 8501.",
        ),
    ] = None,
) -> None:
    """Review the store in a browser: the first fault, the verdicts, and the lines behind them.

    Example: logscope dashboard --port 8600
    """
    from logscope.cli.serving import serve

    serve(store, address, port)
