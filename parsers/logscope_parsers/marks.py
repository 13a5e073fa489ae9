"""What a parser can say about a boot or a run, in the same words for every engine."""

from enum import IntEnum, StrEnum


class Mark(StrEnum):
    """The kinds of row in the `marks` table. A later mark overrules an earlier one."""

    START = "start"  # value: a Stage
    LISTENING = "listening"  # the HTTP port is open, and a ready line is due
    READY = "ready"  # batches before it are warm-up
    CAPTURE_BEGIN = "capture_begin"  # of the decode graphs
    CAPTURE_END = "capture_end"
    CAPTURED = "captured"  # value: JSON list of the batch sizes captured, in requests
    CAPTURED_TOKENS = "captured_tokens"  # likewise, in tokens
    GRAPH_MODE = "graph_mode"  # value: full, piecewise or off
    PREFILL_GRAPHS = "prefill_graphs"  # prefill graphs were captured
    MAX_RUNNING = "max_running"  # value: the most requests that the server admits
    RUN = "run"  # value: the name of the run that this tag of a document belongs to
    NAME = "name"  # this and the next two: the keys of run.toml
    BASELINE = "baseline"
    TIMEZONE = "timezone"


class Stage(IntEnum):
    """The order of start-up lines. A stage that repeats or goes back begins a new boot.

    A stage that another rank repeats does not: each data-parallel engine prints its config.
    """

    LAUNCH = 0
    BANNER = 1
    ARGUMENTS = 2
    ENGINE = 3
