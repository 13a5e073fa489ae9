import pytest

from logscope.analyses.outcomes import outcome_columns
from logscope.errors import LogscopeError
from logscope.store.console import user_query
from logscope.store.snapshot import open_snapshot
from tools.samples.sglang import ServerLog


@pytest.fixture
def store(tmp_path, ingested):
    ingested(ServerLog().boot().write(tmp_path / "server.log"))
    return open_snapshot(tmp_path / ".logscope")


@pytest.mark.parametrize("end", ["", ";", "; -- a; note", " -- note", ";; /* note */"])
def test_a_query_may_end_in_a_semicolon_or_comment(store, end):
    with user_query(store, f"SELECT 'é;'{end}", outcome_columns) as result:
        assert result.limit(5).fetchall() == [("é;",)]


def test_a_refused_file_is_not_called_damage(store, tmp_path):
    query = f"FROM read_text('{tmp_path}/.logscope/data/../../server.log')"
    with (
        pytest.raises(LogscopeError, match="Permission") as refusal,
        user_query(store, query, outcome_columns) as r,
    ):
        r.fetchall()
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize("query", ["{}", "{}; -- note", "WITH p AS ({}) FROM p"])
def test_a_pivot_is_a_query(store, query):
    pivot = "PIVOT (SELECT engine FROM boots) ON engine USING count(*)"
    with user_query(store, query.format(pivot), outcome_columns) as result:
        assert (result.columns, result.limit(5).fetchall()) == (["sglang"], [(1,)])


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE t AS {pivot}",
        "COPY ({pivot}) TO '{out}'",
        "EXPLAIN ANALYZE COPY ({pivot}) TO '{out}'",
        "{pivot}; COPY (SELECT 1) TO '{out}'",
        "WITH c AS (COPY ({pivot}) TO '{out}') SELECT 1",
        "WITH c AS (COPY (SELECT 1) TO '{out}') SELECT 1",
        "WITH c AS ( /* é */ -- note\n\u00a0cOpY boots TO '{out}') SELECT 1",
        (
            "FROM json_execute_serialized_sql(json_serialize_sql("
            "$$WITH c AS (COPY (SELECT 1) TO '{out}') SELECT 1$$))"
        ),
    ],
)
def test_a_write_is_refused_whatever_it_holds(store, tmp_path, statement):
    out = tmp_path / ".logscope/data/out.csv"
    sql = statement.format(pivot="PIVOT boots ON engine USING count(*)", out=out)
    with pytest.raises(LogscopeError), user_query(store, sql, outcome_columns) as result:
        result.fetchall()
    assert not out.exists()


def test_the_word_copy_may_stand_in_a_query(store):
    sql = "SELECT max(copy) FROM (SELECT '(COPY t TO x)' AS copy) -- (copy this"
    with user_query(store, sql, outcome_columns) as result:
        assert result.fetchall() == [("(COPY t TO x)",)]
