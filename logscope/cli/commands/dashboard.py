"""`logscope dashboard`."""

from typing import Annotated

import typer

from logscope.cli.options import SHOW, StoreOption

PANEL = SHOW


def command(
    store: StoreOption = None,
    address: Annotated[
        str,
        typer.Option(metavar="HOST", help="Where to listen. The dashboard has no login."),
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="N", help="Default: the first free one from 8501."),
    ] = None,
) -> None:
    """Review the store in a browser: the first fault, the verdicts, and the lines behind them.

    Example: logscope dashboard --port 8600
    """
    from logscope.cli.serving import serve

    serve(store, address, port)
