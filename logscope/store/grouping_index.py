"""The tables that let a commit regroup only some sources. No reader needs them."""

from logscope_parsers.schemas.table import Column, Table

_SOURCE = Column("source_id", "int32", "The input file.")

DEPENDENCIES = Table(
    "dependencies",
    "key that a source holds or seeks; see `runs/grouping/dependencies.py`",
    (
        _SOURCE,
        Column("use", "int32", "1 if it holds the key, plus 2 if it seeks it, plus 4 if sampled."),
        Column("key", "int64", "The key's hash."),
        Column("first_s", "int64", "From when, in seconds since the year 1."),
        Column("last_s", "int64", "Until when."),
    ),
    "dimension",
    public=False,
    # Raise it when grouping gives other rows for the same files, so that all are regrouped once.
    version=1,
)

SOURCE_RUNS = Table(
    "source_runs",
    "source",
    (
        _SOURCE,
        Column("runs", "texts", "The runs that it belongs to or describes, oldest first."),
        Column("recognised", "bool", "Whether anything in it was understood."),
    ),
    "dimension",
    public=False,
)

RUN_CLAIMS = Table(
    "run_claims",
    "run, with what decides its name and position among the others",
    (
        Column("run", "text", "The run's name."),
        Column("bootless", "bool", "It has no server log."),
        Column("began", "time", "When its first boot began, or that of NAME for NAME#n."),
        Column("began_in_source", "int32", "The source in which it began."),
        Column("began_at_line", "int64", "The line."),
        Column("number", "int32", "The n of NAME#n, for a restart with another config; else 1."),
        Column("name", "text", "The name that it would have alone."),
        Column("fixed", "bool", "The user gave that name."),
        Column("folders", "texts", "The folders that can be put ahead of it, the nearest last."),
        Column("first_source", "int32", "Its source that was ingested first."),
        Column("upload", "int64", "The upload that brought that source."),
        Column("launched", "time", "The time that decides its position."),
        Column("first_line", "int64", "The line that decides it among runs of one source."),
    ),
    "dimension",
    public=False,
)

GROUPING_INDEX = (DEPENDENCIES, SOURCE_RUNS, RUN_CLAIMS)
