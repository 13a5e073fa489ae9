"""The tables that say what the facts belong to. A commit writes them anew."""

from functools import partial
from typing import NamedTuple

from logscope_parsers.schemas.table import Column, Table

_internal = partial(Column, public=False)
_SOURCE = Column("source_id", "int32", "The input file. Ids are never reused.")
_RUN = Column("run", "text", "The run's name.")
_BOOT = Column("boot_id", "int32", "The boot; valid until the next ingest.")
_TIMES = (Column("first_ts", "time", "The first time."), Column("last_ts", "time", "The last."))
_LINES = (
    Column("first_line", "int64", "The first line."),
    Column("last_line", "int64", "The last."),
)
_RESTARTS = Column("restarts", "times", "When the run's second and later epochs begin.")


def _cited(prefix: str, what: str, public: bool = True) -> tuple[Column, Column]:
    return (
        Column(f"{prefix}path", "text", f"The file that holds {what}.", public),
        Column(f"{prefix}line_no", "int64", "Its line.", public),
    )


SOURCES = Table(
    "sources",
    "input file",
    (
        _SOURCE,
        Column("path", "text", "Its absolute path, `<stdin>`, or its name below `<upload-N>`."),
        _internal("root", "text", "The folder that was ingested; null for a file given alone."),
        Column(
            "kind", "text", "log, dump, trace, responses, benchmark, evaluation, settings or probe."
        ),
        Column("format", "text", "The format that it was read as."),
        Column("size", "int64", "Bytes on disk."),
        _internal("mtime_ns", "int64", "Its modification time."),
        Column("current", "bool", "False once other text has replaced it at that path."),
        _internal("head_digest", "text", "XXH3-128 of the start of its first line."),
        _internal("digest", "text", "XXH3-128 of a log's text up to its last LF, or of a file."),
        _internal("text_bytes", "int64", "The length of that text."),
        Column("lines", "int64", "Lines of a log; rows of any other file."),
        _internal("resume_line", "int64", "Where parsing starts again if the log grows."),
        Column("reversed", "bool", "The file is newest first; stored lines are oldest first."),
        *_TIMES,
        _internal("repeats_source", "int32", "The source that already holds its first lines."),
        _internal("repeats_offset", "int64", "Its line n is that source's line n + offset."),
        _internal("repeats_lines", "int64", "How many of its lines are repeats."),
        _internal("parser_version", "int32", "The parsers that read it."),
        _internal("masker_version", "int32", "The rules that masked it."),
        Column("error", "text", "Why it could not be read to its end."),
        _internal("former_paths", "texts", "The paths that it had before it moved."),
    ),
    "dimension",
)

PARTS = Table(
    "parts",
    "fact file and source",
    (
        Column("table_name", "text", "The fact table."),
        Column("path", "text", "The file, relative to the store."),
        Column("crc32", "int64", "Its checksum."),
        Column("size", "int64", "Its bytes."),
        _SOURCE,
        Column("rows", "int64", "The source's rows in it."),
        *_LINES,
        *_TIMES,
    ),
    "dimension",
    public=False,
)

CHOICES = Table(
    "choices",
    "`--run` or `--set` given for a source, oldest first",
    (
        _SOURCE,
        Column("from_line", "int64", "The first line that was new when it was given."),
        Column("key", "text", "The setting; null for `--run`."),
        Column("value", "text", "The value, or the run's name."),
    ),
    "dimension",
    public=False,
)

FORMER_NAMES = Table(
    "former_names",
    "name that a run has lost and no other run has taken",
    (Column("name", "text", "The former name."), _RUN),
    "dimension",
    public=False,
)

UNREAD_FILES = Table(
    "unread_files",
    "file that may hold evidence and could not be read, until it is read or deleted",
    (
        Column("path", "text", "Its absolute path."),
        Column("reason", "text", "Why it was not read."),
        Column("kinds", "texts", "The kinds of source that it may be, by its name."),
        Column("run", "text", "The `--run` that was given for it."),
        Column("mtime_ns", "int64", "Its modification time, or else when it was first met."),
    ),
    "dimension",
    public=False,
)


class UnreadFile(NamedTuple):
    """A row of `unread_files`."""

    path: str
    reason: str
    kinds: list[str]
    run: str | None
    mtime_ns: int


SPANS = Table(
    "spans",
    "range of lines of one source and tag; they tile each source",
    (
        _SOURCE,
        Column("tag", "text", "The writer."),
        *_LINES,
        Column("path", "text", "The source's path."),
        _RUN,
        _BOOT,
        Column("epoch", "int32", "The n of `NAME@n`; null where each row's time decides."),
        Column("restarts", "times", "Those of the run, where `epoch` is null."),
        Column("phase", "text", "warm-up, serving or unknown."),
        Column("anchor", "time", "A time near these lines, which lends them its year."),
        Column("shift_s", "int32", "What to add to a time to put it on the run's clock."),
        Column("mirror", "int64", "For a newest-first file: its number of lines, plus one."),
        Column("duplicate", "bool", "Another source holds these lines, so views leave them out."),
    ),
    "dimension",
    public=False,
)

BOOTS = Table(
    "boots",
    "life of one server, on all its nodes",
    (
        _RUN,
        _BOOT,
        Column("epoch", "int32", "The n of the `NAME@n` in which it started."),
        _internal("last_epoch", "int32", "The last one before it was restarted."),
        Column("engine", "text", "sglang, vllm, trtllm, ollama, llama.cpp or tgi."),
        Column("role", "text", "unified, prefill or decode; null if unknown."),
        Column("model", "text", "The model's path or name."),
        *_TIMES,
        Column("ready_ts", "time", "When it said that it was ready."),
        Column("started", "bool", "Its start-up is in the logs; false for an excerpt."),
        _internal("ambiguous", "bool", "Its lines cannot be told from another server's."),
        *_cited("", "its first start-up line, or else its first line"),
        Column("tp_size", "int32", "Tensor-parallel size. Here and below, null is unknown."),
        Column("dp_size", "int32", "Data-parallel size."),
        Column("pp_size", "int32", "Pipeline-parallel size."),
        Column("ep_size", "int32", "Expert-parallel size."),
        Column("world_size", "int32", "Ranks in all."),
        Column("nnodes", "int32", "Nodes in all."),
        Column("nodes", "ints", "The nodes whose start-up is in the logs."),
        Column("ranks", "texts", "The rank labels seen."),
        Column("dp_attention", "bool", "Whether DP attention is on."),
        Column("graph_mode", "text", "Decode graphs in force: full, piecewise or off."),
        _internal("configured_graph_mode", "text", "The same, before any downgrade at start-up."),
        Column("graphs_off_by", "text", "The setting that turned graphs off."),
        *_cited("mode_", "the last word on the graph mode", public=False),
        _internal("prefill_graphs", "bool", "Whether prefill runs in graphs."),
        Column("captured_sizes", "ints", "The batch sizes captured for decode, in requests."),
        Column("captured_max_bs", "int32", "The largest of them."),
        *_cited("captured_", "that list", public=False),
        _internal("capture_unfinished", "bool", "Capture began, and is not seen to end."),
        Column("padding", "bool", "Whether a batch is padded up to a captured size."),
        _internal("stray_eager", "text", "Why single steps may rightly run eagerly, if they may."),
        Column("tokens_per_request", "int32", "In a decode step: 1 + draft tokens."),
        Column("max_running", "int32", "The most requests that it admits."),
        Column("watchdog_timeout_s", "float", "Its watchdog's timeout."),
        _internal("ceiling_flag", "text", "Unused: the flag is in the engine's vocabulary."),
        _internal("replay_advice", "text", "Unused: the advice is in the engine's vocabulary."),
    ),
    "dimension",
)

RUNS = Table(
    "runs",
    "experiment, with its boots, traces, dumps and responses",
    (
        _RUN,
        Column("position", "int32", "Its place in time: 0 is the oldest."),
        Column("reason", "text", "Why these files are one run."),
        Column("kinds", "texts", "The kinds of source that it holds; `server` is a server log."),
        *_TIMES,
        _RESTARTS,
        Column("utc_offset_s", "int32", "Its clock less UTC; null if unknown, and taken as 0."),
        Column("baseline", "text", "The baseline that its run.toml names."),
        _internal("stated_job", "text", "The job that its run.toml names."),
        _internal(
            "aliases",
            "texts",
            "Other names that select it, if no other run has them: its logs' stems.",
        ),
        _internal("config_digest", "text", "Equal for runs of one config, ports and seeds aside."),
    ),
    "dimension",
)

# The view of `runs` has these too. They are not stored, since they follow from today's signatures.
COMPUTED_RUNS = (
    Column(
        "outcome",
        "text",
        "ok, never-ready, crashed, hung, failing-requests, bad-output or unknown.",
    ),
    Column("outcome_reason", "text", "The first fault's signature, or a code for how it ended."),
    Column("job", "text", "Its job: the runs of the same thing on different days."),
)

CONFIGS = Table(
    "configs",
    "setting in force for a boot, or for a run that has no boot",
    (
        _RUN,
        _BOOT,
        Column("role", "text", "The boot's role."),
        Column("key", "text", "An argument's snake_case name, or a variable's name."),
        Column("value", "text", "The value, as text."),
        Column(
            "origin",
            "text",
            "surroundings, arguments, launch, log, env-file, env, table, run.toml or --set.",
        ),
        *_cited("", "the setting"),
        Column("overrides", "text", "Other values that were stated for it, with their origins."),
    ),
    "dimension",
)

DIMENSIONS = (RUNS, BOOTS, CONFIGS, SOURCES, PARTS, CHOICES, FORMER_NAMES, UNREAD_FILES, SPANS)
