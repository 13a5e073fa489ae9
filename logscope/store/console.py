"""SQL that a user typed. It can read the store's tables, and no other file."""

import glob
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

import duckdb

from logscope.errors import LogscopeError
from logscope.store.snapshot import Snapshot
from logscope.store.tables import TABLES
from logscope.store.views import literal

# DuckDB calls a statement a SELECT though its WITH clause copies to a file, or it runs another
# statement that is given as JSON. Either could overwrite the store's own files.
_WRITES_INSIDE = re.compile(r"\(\s*copy\b(?!\s*[,)])|json_execute_serialized_sql", re.IGNORECASE)


@contextmanager
def user_query(
    store: Snapshot,
    sql: str,
    run_columns: Callable[[Snapshot], dict[str, dict[str, str]]],
    timeout_s: float | None = None,
    memory: str | None = None,
) -> Iterator[duckdb.DuckDBPyRelation]:
    """The query's result, to be fetched inside the block, where a mistake is a `LogscopeError`.

    `run_columns` gives the computed columns of `runs`, if the query names that table.
    """
    # A database of its own, since the locks are global.
    sealed = Snapshot(store.folder, store.manifest, store.window)
    timer = threading.Timer(timeout_s or 0, sealed.connection.interrupt)
    try:
        statements = sealed.connection.extract_statements(sql)
        if len(statements) != 1 or not _only_reads(sealed.connection, sql, statements[0].type):
            raise LogscopeError(
                "Give one query. The store is read-only, so nothing else is allowed."
            )
        lowered = sql.lower()
        browsing = any(word in lowered for word in ("show", "information_schema", "duckdb_"))
        if re.search(r"\bruns\b", lowered):
            sealed.computed_runs = store.cached(run_columns)
        sealed.define(
            name for name, t in TABLES.items() if name in lowered or (browsing and t.public)
        )
        if memory:
            sealed.connection.execute(f"SET memory_limit = {literal(memory)}")
        data = store.folder.locate("data") + "/"
        sealed.connection.execute(
            f"""SET allowed_directories = [{literal(data)}, {literal(glob.escape(data))}];
                SET temp_directory = ''; SET enable_external_access = false;
                SET python_enable_replacements = false; SET lock_configuration = true"""
        )
        if timeout_s:
            timer.start()
        with sealed.explained():
            yield sealed.relation(_unterminated(sql))
    except duckdb.InterruptException:
        stopped = f"The query was stopped after {timeout_s:g} s" if timeout_s else "Interrupted"
        raise LogscopeError(f"{stopped}. Narrow it, or use `logscope sql`.") from None
    except duckdb.Error as error:
        said = str(error)
        if "Table with name" in said:  # DuckDB's own guess knows only the views made so far
            tables = ", ".join(name for name, table in TABLES.items() if table.public)
            said = f"{said.splitlines()[0]}\nThe tables are: {tables}."
        raise LogscopeError(said) from None
    finally:
        timer.cancel()


def _unterminated(sql: str) -> str:
    """The statement in a form that DuckDB can wrap in another, to limit its rows."""
    text = sql.encode()
    for at, _ in reversed(duckdb.tokenize(sql)):
        if not text.startswith((b";", b"--", b"/*"), at):
            break
        text = text[:at]
    return text.decode()


def _only_reads(
    connection: duckdb.DuckDBPyConnection, sql: str, kind: duckdb.StatementType
) -> bool:
    if _WRITES_INSIDE.search(_code(sql)):
        return False
    if kind == duckdb.StatementType.EXPLAIN:
        return "analy" not in sql.lower()  # EXPLAIN ANALYZE runs its statement, whatever that is
    if kind != duckdb.StatementType.MULTI:
        return kind == duckdb.StatementType.SELECT
    # Any statement that holds a PIVOT has this type, even a COPY. Only a query can be a subquery.
    try:
        return len(connection.extract_statements(f"FROM ({_unterminated(sql)}\n)")) == 1
    except duckdb.ParserException:
        return False


def _code(sql: str) -> str:
    """The statement without its comments and strings, in ASCII."""
    text = sql.encode()
    skipped = (duckdb.token_type.comment, duckdb.token_type.string_const)
    tokens = pairwise([*duckdb.tokenize(sql), (len(text), None)])
    kept = (text[start:end] for (start, kind), (end, _) in tokens if kind not in skipped)
    return re.sub(rb"[^!-~]", b" ", b" ".join(kept)).decode()
