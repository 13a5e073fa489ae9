"""The analyses. An entry here gives one its command, page, report section and `Store` method.

Every command imports this module, so it imports no analysis until one is asked for.
"""

from enum import StrEnum
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, cast

if TYPE_CHECKING:
    from logscope.review.presentation import Presentation


class Option(NamedTuple):
    """An analysis's own flag or argument. Its `find` gets it as a keyword, if it is given."""

    name: str
    metavar: str
    help: str
    kind: type = str  # a list, such as `list[str]`, may be repeated
    positional: bool = False


# With this option, the command reads files without a store. `find` does not get it.
PATHS = Option(
    "paths",
    "PATH",
    "Files or folders, read without a store; - is stdin. Default: the store's runs.",
    list[str],
    positional=True,
)


class Topic(StrEnum):
    """The headings under which the dashboard lists its pages."""

    FAULT = "What is wrong?"
    FIX = "Is it fixed?"
    TIME = "Over time"
    EVIDENCE = "Raw evidence"


class Analysis(NamedTuple):
    help: str
    example: str  # as typed after `logscope`
    options: tuple[Option, ...] = ()
    topic: Topic = Topic.FAULT
    # With any of these, the page has something to show, and need not be made to find that out.
    # Each is one of `runs.kinds`, `load` for a server that worked, or `job` for a run of several.
    inputs: tuple[str, ...] = ()


_BASELINE = Option(
    "baseline", "NAME", "Also compare each run with this, in words. May be repeated.", list[str]
)
# In the order of the report's sections. The module `pages/NAME.py` presents each.
ANALYSES = {
    "capture": Analysis(
        "Show captured and eager decode samples per batch size, the ceiling, and what lies above it.",
        "capture --run a-fix",
        topic=Topic.FIX,
        inputs=("load",),
    ),
    "hangs": Analysis(
        "Show each hang across its ranks, who is to blame, and which settings it needs.",
        "hangs --run b-register-on",
    ),
    "corruption": Analysis(
        "Show how often responses are corrupt, which settings that needs, and what to try next.",
        "corruption",
        inputs=("responses",),
    ),
    "throughput": Analysis(
        "Show tokens per second by batch size, from logs and benchmark results.",
        "throughput --run after --baseline before",
        (_BASELINE,),
        topic=Topic.FIX,
        inputs=("load", "benchmark"),
    ),
    "bottleneck": Analysis(
        "Name what limits a slow server, since when and where, and the setting to change.",
        "bottleneck --run d-phases",
        (PATHS,),
        inputs=("load",),
    ),
    "requests": Analysis(
        "Show where requests spent their time, and the slowest and failed ones; or follow one.",
        "requests",
        (Option("id", "ID", "A request's id, or the start of it.", positional=True),),
        inputs=("requests",),
    ),
    "streams": Analysis(
        "Show each GPU trace's syncs per step, work per stream, order, collectives and stalls.",
        "streams --run c-device-sync",
        topic=Topic.FIX,
        inputs=("trace", "probe"),
    ),
    "history": Analysis(
        "Show each job's outcomes, failures and steps in speed and accuracy, with what changed.",
        "history --job chat",
        (Option("job", "NAME", "Only this job, in full. May be repeated.", list[str]), PATHS),
        topic=Topic.TIME,
        inputs=("job",),
    ),
}


def presentation(name: str) -> "Presentation[Any]":
    return cast("Presentation[Any]", import_module(f"logscope.review.pages.{name}").PRESENTATION)
