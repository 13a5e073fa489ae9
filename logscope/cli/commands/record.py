"""`logscope record`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from logscope.cli.options import COLLECT, StallOption, UrlOption, check_positive
from logscope.cli.parameters import Argument, Option
from logscope.errors import LogscopeError

PANEL = COLLECT


def command(
    words: Annotated[
        list[str] | None, Argument(metavar="-- COMMAND", help="What starts the server.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="The run folder. Default: ./record-TIME."),
    ] = None,
    load: Annotated[
        str | None,
        Option(
            metavar="COMMAND",
            help="Run this in a shell once the server is ready, and then stop the server. "
            "It gets $LOGSCOPE_URL and $LOGSCOPE_RUN.",
        ),
    ] = None,
    start_timeout: Annotated[
        float,
        Option(
            metavar="SECONDS",
            help="With --load, take a snapshot of a server that is not ready by then, "
            "stop it, and exit with 124.",
        ),
    ] = 3600,
    stall: StallOption = 30,
    interval: Annotated[
        float,
        Option(metavar="SECONDS", help="The longest time between two scrapes of the metrics."),
    ] = 10,
    max_size: Annotated[
        float, Option(metavar="MIB", help="Rotate the files to stay within this size.")
    ] = 1024,
    url: UrlOption = None,
    print_script: Annotated[
        bool,
        Option(
            "--print-script", help="Print the recorder as one file, for an image without logscope."
        ),
    ] = False,
) -> None:
    """Start a server, and save its log, its metrics, and a snapshot of each stall or crash.

    Output and signals pass through. The exit code is the server's or, after a whole load, the load's.

    Example: logscope record -o run1 -- python -m sglang.launch_server --model-path m --enable-metrics
    """
    from logscope.recording.node.folder import timestamp
    from logscope.recording.script import become_node_script, node_script

    if print_script:
        print(node_script(), end="")
        return
    if not words:
        raise LogscopeError(
            "Give the server's command after --, as in: logscope record -o run1 -- vllm serve m"
        )
    check_positive(stall=stall, interval=interval, max_size=max_size, start_timeout=start_timeout)
    options = {
        "output": output or f"record-{timestamp()}",
        "load": load,
        "start-timeout": start_timeout,
        "stall": stall,
        "interval": interval,
        "max-size": max_size,
        "url": url,
        "diagnose-with": json.dumps([sys.executable, "-m", "logscope", "diagnose"]),
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    become_node_script(["record", *flags, "--", *words])
