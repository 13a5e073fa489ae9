import json
import subprocess
import sys

import pytest

from tools.reference import commands
from tools.samples.sglang import ServerLog

HEAVY = ("polars", "pyarrow", "numpy", "pandas", "scipy", "altair", "regex", "filelock", "torch")


@pytest.mark.parametrize("checks", [["capture-preserved"], []])
def test_verify_imports_no_heavy_library(samples, checks):
    script = (
        "import atexit, sys; from logscope.cli import main; "
        f"atexit.register(lambda: print([name for name in {HEAVY} if name in sys.modules])); main()"
    )
    command = [sys.executable, "-c", script, "verify", *checks, "--store", samples.path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"


@pytest.mark.parametrize("name", ["verify", "hangs"])
def test_a_path_given_to_a_question_of_the_store_points_to_ingest(cli, samples, tmp_path, name):
    (tmp_path / "my logs").mkdir()
    result = cli(name, "my logs", "--store", samples.path)
    assert result.code == 2 and "First run: logscope ingest 'my logs'" in result.err


def test_a_mistyped_table_is_answered_with_the_stores_own_tables(cli, samples):
    said = cli("sql", "FROM decode", "--store", samples.path).err
    assert "decode_batches" in said and "duckdb_" not in said


def test_every_command_has_help_with_an_example():
    assert [name for name, command in commands() if f"logscope {name}" not in command.help] == []


def test_the_help_lists_every_command_with_its_whole_first_sentence(cli):
    listed = " ".join((cli("--help").out + cli("probe", "--help").out).split())
    for name, command in commands():
        first = " ".join(command.help.split()).partition(". ")[0]
        assert f"{name.split()[-1]} {first}." in listed


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["verify", "capture-preservd"], "Did you mean 'capture-preserved'"),
        (["verify", "--run", "a-fx"], "Did you mean 'a-fix'"),
        (["capture", "--run", "a-fix@2"], "0 restarts"),
        (["verify", "--max-bs", "0"], "--max-bs must be a whole number"),
        (["sql", "FROM decode_batch"], "decode_batches"),
        (["sql", "DROP VIEW runs"], "read-only"),
        (["sql", "COPY (SELECT 1) TO 'out.csv'"], "read-only"),
        (["sql", "FROM read_text('/etc/hostname')"], "disabled by configuration"),
        (["captur"], "capture"),
    ],
)
def test_a_mistake_is_explained(cli, samples, words, said):
    result = cli(*words, "--store", samples.path)
    assert (result.code, result.out) == (2, "")
    assert said in result.err


def test_without_a_store_a_command_says_to_ingest_and_makes_none(cli, tmp_path):
    result = cli("capture")
    assert (result.code, "logscope ingest" in result.err) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_text_from_logs_stays_text(cli, tmp_path):
    name = "=a'[*]|<b>\x1b[31m"
    log = ServerLog().boot().decode([1]).say("\x1b]0;title\x07")
    log.lines.append("=HYPERLINK(1)")
    log.write(tmp_path / name / "s.log")
    store = ("--store", tmp_path / "st'o[r]e*")
    outputs = [
        cli(*words, *store)
        for words in (["ingest", name], ["runs"], ["capture", "--run", name], ["verify"])
    ]
    assert [(result.code, "\x1b" in result.out) for result in outputs] == [(0, False)] * 4
    query = ("sql", "SELECT run, text FROM lines ORDER BY line_no DESC LIMIT 2", *store, "--format")
    assert cli(*query, "json").json[0] == {"run": name, "text": "=HYPERLINK(1)"}
    assert cli(*query, "csv").out.splitlines()[1] == "'=a'[*]|<b>\\x1b[31m,'=HYPERLINK(1)"
    assert r"\[\*\]\|\<b\>" in cli(*query, "markdown").out


def test_sql_gives_strict_json_for_any_type(cli, samples):
    query = "SELECT sum(1) AS n, 0/0 AS x, DATE '2026-01-02' AS d, now() IS NULL AS b, [1] AS l, now() AS t"
    [row] = json.loads(
        cli("sql", query, "--store", samples.path, "--format", "json").out,
        parse_constant=pytest.fail,
    )
    assert row | {"t": None} == {
        "n": 1,
        "x": None,
        "d": "2026-01-02",
        "b": False,
        "l": [1],
        "t": None,
    }


def test_the_demo_reaches_its_verdicts(cli, samples, tmp_path):
    result = cli("demo")
    assert (result.code, result.err) == (0, "")
    assert (
        "PASS  capture-preserved   run a-fix, baseline a-baseline" in result.out
        or "PASS  corruption-fixed" in result.out
    )
    assert not (tmp_path / ".logscope").exists()


def test_a_table_keeps_every_whole_digit_and_the_summary_names_the_whole_store(
    cli, tmp_path_factory
):
    store = tmp_path_factory.mktemp("far") / "store"
    log = ServerLog().boot().write(store.parent / "server.log")
    assert f"the store is {store}." in cli("ingest", log, "--store", store).out
    assert "1767607201" in cli("sql", "SELECT 1767607201.2::DOUBLE", "--store", store).out.split()


def test_runs_fit_a_narrow_terminal(cli, tmp_path, monkeypatch):
    cli("ingest", ServerLog().boot().write(tmp_path / "a-rather-long-name.log"))
    monkeypatch.setenv("COLUMNS", "72")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = cli("runs").out
    assert "grouped as" not in out
    assert "Grouped as one server log: a-rather-long-name." in out


def test_ingest_does_not_load_duckdb():
    script = "import sys, logscope.ingestion.ingest; sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("served", [False, True])
def test_ingest_suggests_throughput_for_results_in_a_console_log(cli, tmp_path, served):
    block = "=== Serving Benchmark Result ===\nOutput token throughput (tok/s):  812.5\n=======\n"
    before = ServerLog().boot().decode([1]).text if served else "Starting the benchmark\n"
    (tmp_path / "console.log").write_text(before + block)
    steps = cli("ingest", "console.log").out.partition("Next")[2]
    assert ("logscope throughput" in steps, "capture-preserved" in steps) == (True, served)
