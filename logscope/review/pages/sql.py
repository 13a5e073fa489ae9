"""What the SQL console says: examples, results and the table reference."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from logscope.analyses.outcomes import outcome_columns
from logscope.errors import LogscopeError
from logscope.evidence import Evidence
from logscope.prose import command
from logscope.render import blocks as b
from logscope.render.tables import cell, to_csv
from logscope.store import views
from logscope.store.console import user_query
from logscope.store.snapshot import Snapshot
from logscope.store.tables import TABLES
from logscope.wording import count

MOST_ROWS = 10_000
_TIMEOUT_S, _COUNTING_S = 30, 5
_MEMORY = "256MiB"
_SHOWN_ROWS = 200
_CELL_CHARS = 600
EXAMPLES = {
    "Graph use per run": """SELECT run, count(*) AS samples, round(avg(cuda_graph::INT), 3) AS captured
FROM decode_batches GROUP BY run ORDER BY run""",
    "The first event of each kind": """SELECT run, kind, ts, rank, message, path, line_no
FROM events
QUALIFY row_number() OVER (PARTITION BY run, kind ORDER BY ts, pos) = 1
ORDER BY run, ts""",
    "Settings that vary": """SELECT key, list(DISTINCT value ORDER BY value) AS seen
FROM configs GROUP BY key HAVING len(seen) > 1 ORDER BY key""",
    "The longest queues": """SELECT run, ts, queued, batch_size, path, line_no
FROM decode_batches ORDER BY queued DESC NULLS LAST, ts LIMIT 20""",
}


class Result(NamedTuple):
    header: list[str]
    rows: list[tuple[Any, ...]]
    total: int | None  # of the query's rows; None if they were too many to count

    @property
    def cut(self) -> bool:
        return self.total != len(self.rows)


def ask(store: Snapshot, sql: str) -> Result:
    """It uses a database of its own, so any thread may call it."""
    with user_query(store, sql, outcome_columns, _TIMEOUT_S, _MEMORY) as relation:
        explains = sql.lstrip().lower().startswith("explain")  # a plan takes no LIMIT
        rows = (relation if explains else relation.limit(MOST_ROWS + 1)).fetchall()
        header = relation.columns
    total = _counted(store, sql) if len(rows) > MOST_ROWS else len(rows)
    return Result(header, rows[:MOST_ROWS], total)


def _counted(store: Snapshot, sql: str) -> int | None:
    try:
        with user_query(store, sql, outcome_columns, _COUNTING_S, _MEMORY) as relation:
            return int(relation.aggregate("count(*)").fetchall()[0][0])
    except LogscopeError:
        return None


def csv(found: Result | None) -> str:
    if found is None:
        raise LogscopeError("It needs a query that runs.")
    return to_csv(found.header, found.rows) + "\n"


def csv_name(found: Result | None) -> str:
    return f"query-first-{MOST_ROWS}-rows.csv" if found and found.cut else "query.csv"


def result(found: Result) -> Iterator[b.Block]:
    """`path` and `line_no` together become a link."""
    if found.cut:
        rest = f"{found.total - MOST_ROWS:,} of {found.total:,}" if found.total else "the rest"
        whole = command("sql", "QUERY", "--format", "csv")
        yield b.Paragraph(
            f"The CSV holds the first {MOST_ROWS:,} rows and leaves out {rest}. For all, run "
            + whole
            + "."
        )
    header = found.header
    cites = {"path", "line_no"} <= set(header)
    kept = [at for at, name in enumerate(header) if not (cites and name in ("path", "line_no"))]

    def shown(row: tuple[Any, ...]) -> list[b.Cell]:
        cells: list[b.Cell] = [
            row[at] if type(row[at]) is int else b.clipped(cell(row[at]), _CELL_CHARS)
            for at in kept
        ]
        if cites:
            path, line_no = row[header.index("path")], row[header.index("line_no")]
            valid = isinstance(path, str) and isinstance(line_no, int)
            cells.insert(0, Evidence(path, line_no) if valid else f"{cell(path)} {cell(line_no)}")
        return cells

    names = [*(["path:line_no"] if cites else []), *(header[at] for at in kept)]
    yield b.Table(names, [shown(row) for row in found.rows[:_SHOWN_ROWS]], b.Style.RESULT)


def answer(found: Result | None) -> b.Answer:
    if found is None:
        return b.Answer("Ask the store anything in DuckDB's SQL. It is read-only.")
    rows = f"More than {MOST_ROWS:,} rows" if found.cut else count(len(found.rows), "row")
    shown = f"; the first {_SHOWN_ROWS} are shown" if len(found.rows) > _SHOWN_ROWS else ""
    return b.Answer(f"{rows}{shown}.")


def examples() -> b.Paragraph:
    links = [b.Link(title, {"sql": sql}) for title, sql in EXAMPLES.items()]
    return b.Paragraph(["Examples: ", *b.joined(links, " · ")], quiet=True)


def reference() -> Iterator[b.Block]:
    yield b.Heading("Tables")
    for name, table in TABLES.items():
        if table.public:
            columns = views.documented(table)
            rows = [(c.name, views.SQL_TYPES[c.type], c.doc.replace("`", "")) for c in columns]
            listed = b.Table(("column", "type", "meaning"), rows)
            grain, _, more = table.grain.replace("`", "").partition(". ")
            notes = [b.Paragraph(f"{more}.", quiet=True)] if more else []
            yield b.Folded(f"{name}: one row per {grain}", [*notes, listed])
