"""The SQL of each table's view: its files, joined to the spans that give run, path and clock."""

import glob
from collections.abc import Iterable, Mapping

from logscope.store.dimensions import COMPUTED_RUNS
from logscope.store.window import Window
from logscope_parsers.schemas import NO_YEAR
from logscope_parsers.schemas.table import Column, ColumnType, Table

SQL_TYPES: dict[ColumnType, str] = {
    "bool": "BOOLEAN",
    "int32": "INTEGER",
    "int64": "BIGINT",
    "line": "BIGINT",
    "float": "DOUBLE",
    "text": "VARCHAR",
    "time": "TIMESTAMP",
    "ints": "BIGINT[]",
    "texts": "VARCHAR[]",
    "times": "TIMESTAMP[]",
}

# What a view adds to every fact and rollup.
JOINED = (
    Column("run", "text", "The run's name."),
    Column("path", "text", "The source's path."),
    Column("boot_id", "int32", "The boot, if the row comes from a server log."),
    Column("epoch", "int32", "The n of `NAME@n`: 1 until the run's first restart."),
    Column("phase", "text", "warm-up, serving or unknown."),
    Column("pos", "int64", "Order within the source: `line_no`, unless the file is newest first."),
)

# A join compares each row with every span of its writer, and a crash loop has thousands. Then rows
# and spans are also matched by their block of lines, which is as long as the average span.
BLOCK_LINES = """
    SELECT CASE WHEN count(*) - count(DISTINCT (source_id, tag)) > 64
        THEN ceil(avg(last_line - first_line + 1))::BIGINT END
    FROM spans"""


def documented(table: Table) -> list[Column]:
    """The columns of a table's view that users may rely on."""
    added = JOINED if table.kind == "fact" else ()
    computed = COMPUTED_RUNS if table.name == "runs" else ()
    return [column for column in (*added, *table.columns, *computed) if column.public]


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def scan(files: Iterable[str]) -> str | None:
    """The relation that reads these files; None if there are none."""
    listed = ", ".join(literal(glob.escape(file)) for file in files)
    return (
        f"read_parquet([{listed}], union_by_name=true, hive_partitioning=false)" if listed else None
    )


def stored(table: Table, relation: str | None) -> str:
    """The table as stored. A column that no file has is null."""
    nulls = ", ".join(f'NULL::{SQL_TYPES[c.type]} AS "{c.name}"' for c in table.columns)
    empty = f"SELECT {nulls} WHERE false"
    return f"{empty} UNION ALL BY NAME FROM {relation}" if relation else empty


def with_values(relation: str, key: str, columns: Mapping[str, Mapping[str, str]]) -> str:
    """The relation with more columns of text, each given as its value for each value of `key`."""
    added = []
    for name, values in columns.items():
        cases = " ".join(f"WHEN {literal(k)} THEN {literal(v)}" for k, v in values.items())
        added.append(f"CASE {key} {cases} END AS {name}" if cases else f"NULL::VARCHAR AS {name}")
    return f"SELECT *, {', '.join(added)} FROM ({relation})"


def joined(table: Table, relation: str | None, wanted: str, block_lines: int | None) -> str:
    """A fact or rollup with its run. `wanted` is a condition on `run` and `epoch`.

    `block_lines` is the result of `BLOCK_LINES`.
    """
    spans, same_block = "spans", "true"
    if block_lines:
        blocks = f"generate_series(first_line // {block_lines}, last_line // {block_lines})"
        spans = f"(SELECT *, unnest({blocks}) AS block FROM spans)"
        same_block = f"f.line_no // {block_lines} = s.block"
    key = ", ".join(f'f."{name}"' for name in table.identity)
    values = {column.name: _value(column) for column in table.columns}
    for name in table.optional:
        values[name] = (
            f"coalesce({values[name]}, max({values[name]}) OVER (PARTITION BY s.run, {key}))"
        )
    columns = ", ".join(f'{value} AS "{name}"' for name, value in values.items())
    by_time = f"1 + len(list_filter(s.restarts, lambda t: t <= {_time('f.ts')}))"
    once = f"QUALIFY row_number() OVER (PARTITION BY s.run, {key} ORDER BY f.source_id DESC) = 1"
    return f"""
        FROM (
            SELECT s.run, s.path, {columns}, s.boot_id,
                coalesce(s.epoch, CASE WHEN f.ts IS NOT NULL THEN {by_time} END)::INTEGER AS epoch,
                s.phase, f.line_no AS pos
            FROM ({stored(table, relation)}) f
            JOIN {spans} s ON f.source_id = s.source_id AND f.tag = s.tag AND {same_block}
                AND f.line_no BETWEEN s.first_line AND s.last_line
            WHERE NOT s.duplicate {once if table.identity else ""}
        ) WHERE {wanted}"""


def parts(table: Table, wanted: str, window: Window | None) -> str:
    """The query for the files of a fact table that the `wanted` spans reach into."""
    timely = "true"
    if window:
        # The least and the greatest of times without a year say nothing across New Year.
        first, last = _time("f.first_ts"), _time("f.last_ts")
        unsure = (
            f"year(f.first_ts) = {NO_YEAR} AND (year(f.last_ts) > {NO_YEAR} OR {first} > {last})"
        )
        timely = f"(f.first_ts IS NULL OR {unsure} OR {window.overlaps(first, last)})"
    return f"""
        SELECT f.path, f.crc32, f.size FROM parts f JOIN spans s USING (source_id)
        WHERE f.table_name = {literal(table.name)} AND ({wanted}) AND {timely}
            AND f.first_line <= s.last_line AND f.last_line >= s.first_line
        GROUP BY ALL ORDER BY min((source_id, f.first_line))"""


def timely(window: Window) -> str:
    """The condition that a fact is in the window.

    One without a time, such as a race or an undated response, goes with its run: to drop it could
    turn a FAIL into a PASS. A log that shows times lends them to its other lines, so it is exempt.
    """
    dated = "SELECT source_id FROM sources WHERE kind = 'log' AND first_ts IS NOT NULL"
    untimed = f"run IN (SELECT run FROM runs) AND source_id NOT IN ({dated})"
    return f"coalesce({window.overlaps('ts', 'ts')}, {untimed})"


def time_ranges() -> str:
    """The query for the first and last time of each run, and of each text that is in no run."""
    return f"""
        SELECT run, first_ts AS first, last_ts AS last FROM runs UNION ALL
        SELECT NULL, {_time("f.first_ts")}, {_time("f.last_ts")}
        FROM sources f JOIN spans s USING (source_id) WHERE s.run IS NULL"""


def _value(column: Column) -> str:
    name = f'f."{column.name}"'
    if column.type == "line":
        return f"coalesce(s.mirror - {name}, {name})"
    return _time(name) if column.type == "time" and column.name != "wrapper_ts" else name


def _time(name: str) -> str:
    """A stored time on the run's clock. One without a year takes that which is nearest the anchor."""
    years = f"round(date_diff('day', {name}, s.anchor) / 365.2425)::INTEGER"
    dated = (
        f"CASE WHEN {name} < TIMESTAMP '{NO_YEAR + 1}-01-01' AND {name} >= TIMESTAMP '{NO_YEAR}-01-01' "
        f"THEN {name} + to_years({years}) ELSE {name} END"
    )
    return f"({dated} + to_seconds(s.shift_s))"
