"""The right answers about each scenario, for the live server and for its recordings alike.

A test class inherits `Answers`, and gives it the fixture `logs`: a folder named for its scenario.
"""

import re
from typing import NamedTuple

import pytest

from tests.engine_live.scenarios import FAULTY_RANK


class Expected(NamedTuple):
    outcome: str
    verdict: str
    suspects: list  # of each hang
    title: str = ""  # a pattern in the top finding's title
    quote: str = ""  # text in the top finding's quote


NAMES_THE_RANK = rf"\b[Rr]ank {FAULTY_RANK}\b"
EXPECTED = {
    "healthy": Expected("ok", "PASS", []),
    "refused_at_boot": Expected(
        "never-ready", "FAIL", [], quote="SGLANG_CPU_OMP_THREADS_BIND is not set"
    ),
    "stopped_rank": Expected("hung", "FAIL", [[FAULTY_RANK]], title=NAMES_THE_RANK),
    "recorded_stopped_rank": Expected("hung", "FAIL", [[FAULTY_RANK]], title=NAMES_THE_RANK),
    "killed_rank": Expected("crashed", "FAIL", [], title=NAMES_THE_RANK),
}
EXIT_CODES = {"PASS": 0, "FAIL": 1}


class Answers:
    @pytest.fixture
    def expected(self, logs):
        return EXPECTED[logs.name]

    @pytest.fixture
    def ask(self, logs, cli):
        """Runs a command on a store of the scenario's files, and asks for JSON."""
        ingest = cli("ingest", logs)
        assert ingest.code == 0, ingest
        return lambda *words: cli(*words, "--format", "json")

    def test_diagnose_puts_the_first_fault_on_top(self, ask, expected):
        findings = ask("diagnose").json
        if expected.outcome == "ok":
            assert [each for each in findings if each["role"] != "note"] == []
        else:
            assert re.search(expected.title, findings[0]["title"]), findings[0]
            assert expected.quote in findings[0]["quote"]

    def test_hangs_suspects_only_a_stopped_rank(self, ask, expected):
        assert [hang["suspects"] for hang in ask("hangs").json] == expected.suspects

    def test_bottleneck_never_says_that_a_stopped_server_keeps_up(self, ask, expected, cli):
        [answer] = ask("bottleneck").json
        if answer["limit"] != "unknown":
            has_stopped = expected.outcome in ("hung", "crashed")
            assert ("logscope diagnose" in (answer["next_step"] or "")) == has_stopped
            assert ("keeps up" in cli("bottleneck").out) != has_stopped

    def test_runs_gives_the_outcome(self, ask, expected):
        [run] = ask("runs").json
        assert run["outcome"] == expected.outcome

    def test_server_healthy_passes_only_a_healthy_server(self, ask, expected):
        result = ask("verify", "server-healthy")
        assert result.code == EXIT_CODES[expected.verdict], result
        assert [verdict["verdict"] for verdict in result.json] == [expected.verdict]
