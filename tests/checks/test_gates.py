import pytest

from logscope.review.focus import Focus, verification
from logscope.store.snapshot import open_snapshot
from tools.samples.sglang import ServerLog


@pytest.fixture
def gate(cli, tmp_path):
    ServerLog(cuda_graph_max_bs=16).boot().decode([16]).write(tmp_path / "logs" / "server.log")
    cli("ingest", "logs")

    def run(text, *words, encoding="utf-8"):
        (tmp_path / "logscope.toml").write_text(text, encoding=encoding)
        return cli("verify", "--format", "json", *words)

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bare_verify_applies_the_file(gate, encoding):
    result = gate(
        '[Verify]\r\nchecks = ["Capture-Preserved"]\r\nmax-bs = 32\r\n', encoding=encoding
    )
    assert (result.code, [(v["check"], v["scope"]) for v in result.json]) == (
        1,
        [("capture-preserved", "bs <= 32"), ("server-healthy", "")],
    )


def test_a_flag_outranks_a_checks_own_table_which_outranks_the_rest(gate):
    text = '[verify]\nchecks = "capture-preserved"\nmax_bs = 64\n[verify.capture-preserved]\nmax_bs = 8\n'
    assert gate(text).json[0]["scope"] == "bs <= 8"
    assert gate(text, "--max-bs", 4).json[0]["scope"] == "bs <= 4"


def test_a_listed_check_that_lacks_its_input_is_not_skipped(gate):
    assert gate('[verify]\nchecks = ["capture-preserved", "no-races"]\n').code == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[verify]\nchecks = ["capture-preservd"]', "Did you mean 'capture-preserved'"),
        ("[verify]\nmaxbs = 3", "Did you mean 'max_bs'"),
        ('[verify]\nmargin = "5%"', "--margin must be a number"),
        ("[verify", "not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(gate, text, words):
    result = gate(text)
    assert result.code == 2
    assert "logscope.toml" in result.err
    assert words in result.err


def test_a_run_that_no_check_applies_to_is_not_green_in_ci(cli, tmp_path):
    (tmp_path / "r.jsonl").write_text('{"text": "Paris", "expected": "Paris"}\n')
    cli("ingest", "r.jsonl")
    junit = cli("verify", "--format", "junit")
    assert (junit.code, junit.out.count("<error "), 'errors="1"' in junit.out) == (3, 1, True)
    assert cli("verify", "--format", "markdown").out.startswith("**No check applies")


def test_a_page_judges_with_the_file_as_verify_does(gate, tmp_path):
    gated = gate("[verify.capture-preserved]\nmax_bs = 32\n").json
    store, focus = open_snapshot(tmp_path / ".logscope"), Focus("server")

    def on_page(focus):
        [verdict] = verification(store, focus, "capture-preserved").verdicts
        return verdict.verdict, verdict.scope

    [own] = [one for one in gated if one["check"] == "capture-preserved"]
    assert on_page(focus) == (own["verdict"], "bs <= 32") == ("FAIL", "bs <= 32")
    assert on_page(focus._replace(max_bs=8))[1] == "bs <= 8"
