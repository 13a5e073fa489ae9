"""What vLLM says of CUDA graphs: capture, what overrules the config, and the table of replays."""

from collections.abc import Iterator
from typing import ClassVar

import polars as pl
import regex

from logscope_parsers.engines.engine import sizes
from logscope_parsers.engines.rows import LEAD, mark, marking
from logscope_parsers.engines.steps import PLACE, whole
from logscope_parsers.engines.vllm.config import DECODE_MODES, MODE_NAMES
from logscope_parsers.event_kinds import Kind
from logscope_parsers.formats import MAX_MESSAGE_CHARS, Context, LineFormat, Record, Samples
from logscope_parsers.frames import Output, Row
from logscope_parsers.marks import Mark

_ENUM = r"(?:CUDAGraphMode\.)?"
_MODE = rf"{_ENUM}(?P<mode>{MODE_NAMES})\b"
_LIST = r"(?P<sizes>\[[0-9, ]*\])"
# The reasons vary, and some quote a flag's value; a logged prompt opens its string after = or :.
_PROSE = r"""(?:(?![=:] ?['"]).)*?"""


def _overruled(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    mode = DECODE_MODES[match.groupdict().get("mode") or "NONE"]
    yield mark(Mark.GRAPH_MODE, mode)
    if mode != "full":
        said = {"message": record.message[:MAX_MESSAGE_CHARS], "extra": {"mode": mode}}
        yield "events", said | {"kind": Kind.GRAPH_DOWNGRADE.value}


def _shortened(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    if match["most"]:
        yield mark(Mark.SIZES_CUT, match["most"])
    elif dropped := sizes(match["sizes"]):
        yield mark(Mark.SIZES_DROPPED, dropped)


def _declared(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    if match["mode"]:
        yield mark(Mark.DECLARED_MODE, DECODE_MODES[match["mode"]])
        if match["mode"] not in ("NONE", "FULL_DECODE_ONLY"):
            yield mark(Mark.PREFILL_GRAPHS)
    elif listed := sizes(match["sizes"]):
        yield mark(Mark.CAPTURED_TOKENS, listed)


class _Heading(LineFormat):
    """Every table repeats its heading, so only a change is read."""

    def rows(self, hits: pl.DataFrame, context: Context) -> Iterator[Row]:
        message = pl.col("message")
        before = message.shift().over("source_id", "tag", message.str.contains("Mode: "))
        return super().rows(hits.filter(message.ne_missing(before)), context)


class _Table:
    """The rows of `--cudagraph-metrics`. Each stands by itself, as in the output of grep."""

    name = "vllm_graph_table"
    trigger = rf"\| {_ENUM}(?:FULL|PIECEWISE|NONE) "
    samples: ClassVar[Samples] = {
        "| 7      | 8      | 1      | FULL      | 310   |": {"tokens": 7, "steps": 310},
        "| 900 | 900 | 0 | CUDAGraphMode.NONE | 2 |": {"mode": "off", "steps": 2},
    }
    _ROW = (
        rf"^{LEAD} *\| *(?P<tokens>[0-9]+) *\| *[0-9]+ *\| *[0-9]+ *\| *{_MODE} *"
        r"\| *(?P<steps>[0-9]+) *\|"
    )

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        field = pl.col("groups").struct.field
        rows = hits.with_columns(groups=pl.col("message").str.extract_groups(self._ROW)).select(
            *PLACE,
            tokens=whole(field("tokens")),
            mode=field("mode").replace(DECODE_MODES),
            steps=field("steps").cast(pl.Int32, strict=False),
            engine=pl.lit("vllm"),
        )
        yield "graph_counts", rows.drop_nulls(["tokens", "steps"])


FORMATS = (
    _Table(),
    _Heading(
        name="vllm_graph_heading",
        trigger="- Mode: |- Capture sizes: ",
        pattern=rf"{LEAD}- (?:Mode: {_MODE}|Capture sizes: {_LIST})",
        build=_declared,
        samples={
            "- Mode: FULL_AND_PIECEWISE": {"kind": "declared_mode", "value": "full"},
            "- Capture sizes: [1, 2, 4]": {"kind": "captured_tokens", "value": "[1, 2, 4]"},
        },
    ),
    LineFormat(
        name="vllm_mode_changed",
        trigger="ing cudagraph_mode|Overriding to ",
        pattern=_PROSE + r"(?:[Ss]etting cudagraph_mode(?:=| to )"
        rf"|Overriding cudagraph_mode (?:(?:from )?[\w.]+ )?to |Cudagraph mode .*Overriding to ){_MODE}",
        build=_overruled,
        samples={
            "CUDAGraphMode.FULL is not supported with B backend (support: NEVER); setting "
            "cudagraph_mode=PIECEWISE because attention is compiled piecewise": {
                "kind": "graph_mode",
                "value": "piecewise",
            },
            "CUDAGraphMode.FULL is not supported; setting cudagraph_mode=FULL_DECODE_ONLY": {
                "value": "full"
            },
            "Pooling. Overriding cudagraph_mode from FULL to PIECEWISE.": {
                "kind": "graph_downgrade"
            },
            "Cudagraph mode FULL is not compatible with it. Overriding to NONE.": {"value": "off"},
            "No CUDA graph capture sizes are left; setting cudagraph_mode to NONE.": {
                "value": "off"
            },
        },
    ),
    LineFormat(
        name="vllm_graphs_refused",
        trigger="Disabling CUDA Graphs",
        pattern=LEAD + "DeepEP: Disabling CUDA Graphs",
        build=_overruled,
        samples={"DeepEP: Disabling CUDA Graphs for these kernels.": {"kind": "graph_downgrade"}},
    ),
    LineFormat(
        name="vllm_graphs_off",
        trigger="Enforce eager set|disabled under eager|CUDA graph capture",
        pattern=LEAD + r"(?:Enforce eager set, disabling|Cudagraph is disabled under eager mode"
        r"|Skipping (?:(?!(?i:encoder|draft|vision|piecewise|prefill))[\w-]+ ){0,3}CUDA graph capture)",
        build=marking(Mark.GRAPH_MODE, "off"),
        samples={
            "Enforce eager set, disabling torch.compile and CUDAGraphs.": {"value": "off"},
            "Skipping CUDA graph capture. To turn it on, set a mode.": {"value": "off"},
        },
    ),
    LineFormat(
        name="vllm_sizes_shortened",
        trigger="Truncating max_cudagraph|from CUDA graph capture sizes",
        pattern=LEAD + r"(?:Truncating max_cudagraph_capture_size to (?P<most>[0-9]{1,9})\b"
        rf"|Dropping {_LIST} from CUDA graph capture sizes)",
        build=_shortened,
        samples={
            "Truncating max_cudagraph_capture_size to 48": {"kind": "sizes_cut", "value": "48"},
            "Dropping [64, 72] from CUDA graph capture sizes: no room": {"value": "[64, 72]"},
        },
    ),
    LineFormat(
        name="vllm_capture_begin",
        trigger="Capturing (?:CUDA graph|the model for|cudagraphs for)",
        pattern=r"Capturing (?:CUDA graph[^:]*: +0%|the model for CUDA graphs|cudagraphs for)",
        build=marking(Mark.CAPTURE_BEGIN),
        samples={"Capturing CUDA graphs (decode, FULL):   0%|   | 0/35": {"kind": "capture_begin"}},
    ),
    LineFormat(
        name="vllm_capture_end",
        trigger="Graph capturing finished",
        pattern=LEAD + "Graph capturing finished in ",
        build=marking(Mark.CAPTURE_END),
        samples={"Graph capturing finished in 12 secs, took 0.45 GiB": {"kind": "capture_end"}},
    ),
)
