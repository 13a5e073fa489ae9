"""`logscope collect`."""

import os
from pathlib import Path
from typing import Annotated

from logscope.cli.options import (
    COLLECT,
    Format,
    FormatOption,
    StallOption,
    UrlOption,
    check_positive,
)
from logscope.cli.output import show_answer
from logscope.cli.parameters import Option
from logscope.errors import LogscopeError
from logscope.prose import command as shell
from logscope.render import blocks as b
from logscope.wording import count

PANEL = COLLECT
_NODE_LIMIT_S = 300  # beyond the time for which it watches


def command(
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="A new folder. Default: ./collect-TIME."),
    ] = None,
    ssh: Annotated[
        list[str] | None,
        Option(metavar="HOST", help="A node, or several with commas. May be repeated."),
    ] = None,
    ssh_option: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="For ssh's -o, such as Port=2222. May be repeated."),
    ] = None,
    kubectl: Annotated[
        str | None, Option(metavar="SELECTOR", help="The pods with these labels.")
    ] = None,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="Of the pods.")
    ] = None,
    context: Annotated[str | None, Option(metavar="NAME", help="Of kubectl.")] = None,
    container: Annotated[
        str | None, Option(metavar="NAME", help="Default: the one that has the GPUs.")
    ] = None,
    pid: Annotated[
        int | None,
        Option(metavar="N", help="The server's first process. Default: any server."),
    ] = None,
    log: Annotated[
        str | None,
        Option(metavar="FILE", help="The log on the node. Default: where the output goes."),
    ] = None,
    url: UrlOption = None,
    stall: StallOption = 30,
    format: FormatOption = Format.TABLE,
) -> None:
    """Take a snapshot of a server that is running: here, on nodes over ssh, or in pods.

    A node needs only python3. It exits with 2 if no node gave any file.

    Example: logscope collect --ssh gpu1,gpu2 -o hang
    """
    from logscope.recording.collecting import Collection
    from logscope.recording.node.folder import timestamp
    from logscope.recording.node.main import TOOL_TIMEOUT_VARIABLE

    check_positive(stall=stall)
    folder = output or Path(f"collect-{timestamp()}")
    limit_s = os.environ.get(TOOL_TIMEOUT_VARIABLE)
    collection = Collection(
        folder,
        _flags({"pid": pid, "log": log, "url": url, "stall": stall, "tool-timeout": limit_s}),
        limit_s=stall + _NODE_LIMIT_S,
        ssh_options=ssh_option or (),
        kubectl_options=_flags({"namespace": namespace, "context": context}),
        container=container,
    )
    hosts = [host for given in ssh or () for host in given.replace(",", " ").split()]
    if ssh and not hosts:
        raise LogscopeError("--ssh names no host.")
    nodes = collection.run(hosts, kubectl)
    gaps = [f"{node.name}: {note}." for node in nodes for note in node.not_taken]
    if not any(node.files for node in nodes):
        raise LogscopeError(" ".join(["Nothing was collected.", *gaps]))
    files, reached = sum(node.files for node in nodes), sum(bool(node.files) for node in nodes)
    answer = (
        f"Saved {count(files, 'file')} from {reached} of {count(len(nodes), 'node')} in {folder}."
    )
    step = shell("diagnose", folder)
    document = {"folder": str(folder), "nodes": [one._asdict() for one in nodes], "next_step": step}
    fields = [
        *(("Not taken" if at == 0 else "", gap) for at, gap in enumerate(gaps)),
        ("Next", step),
    ]
    show_answer(format, document, [*b.answered([answer]), b.Fields(fields)])


def _flags(values: dict[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value is not None]
