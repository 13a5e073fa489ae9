"""Long lists and long labels, outside the dashboard."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logscope.analyses.size_ranges import size_ranges
from logscope.labels import PARTS_OF_NAMES, contrasted
from logscope.render.cutting import cut, uncut
from logscope.runs.settings import Difference
from tools.samples.sglang import ServerLog


def test_the_terminal_counts_what_it_leaves_out_and_lists_it_on_request(cli, tmp_path):
    sizes = [size for size in range(1, 400, 7) for _ in range(4)]
    ServerLog().boot().decode(sizes).write(tmp_path / "server.log")
    cli("ingest", "server.log")
    whole, short = (cli("throughput", *flag).out.splitlines() for flag in (["--all"], []))
    assert (
        short[-1]
        == f"{len(whole) - len(short) + 1} more batch sizes are left out. --all lists them."
    )
    assert "left out" not in "".join(whole)


def test_the_report_counts_what_it_leaves_out_and_lists_it_on_request(cli, tmp_path):
    rows = (json.dumps({"text": f"Answer {n} is " + "!" * 300}) for n in range(45))
    (tmp_path / "responses.jsonl").write_text("\n".join(rows))
    cli("ingest", "responses.jsonl")
    assert "37 more responses are left out" in cli("report").out
    whole = cli("report", "--all").out
    assert all(f"Answer {n} is" in whole for n in range(45)) and "left out" not in whole


def test_only_the_list_asked_for_grows_and_only_to_the_limit():
    with uncut(["rows"], 7):
        rows, runs = cut(range(10), 2, "row"), cut(range(3), 2, "run")
    assert (len(rows.shown), rows.left_out.text) == (7, "3 more rows are left out.")
    assert (len(runs.shown), runs.left_out.text) == (2, "1 more run is left out.")


@pytest.mark.parametrize("at", [0, 5, 11])
def test_a_label_keeps_the_word_that_differs(at):
    words = [f"word{n}" for n in range(11)]
    names = {odd: "-".join([*words[:at], odd, *words[at:]]) for odd in ("fp8", "bf16", "int4")}
    labels = contrasted(names.values(), 30, PARTS_OF_NAMES)
    assert all(odd in labels[name] and len(labels[name]) <= 32 for odd, name in names.items())


@given(st.lists(st.text("ab-, ", max_size=60), max_size=6), st.integers(1, 30))
def test_texts_that_differ_never_share_a_label(texts, most):
    assert len(set(contrasted(texts, most).values())) == len(set(texts))


def test_a_change_in_the_middle_of_a_value_shows():
    a, b = (f"{'same, ' * 9}{odd}{', same' * 9}" for odd in ("eager", "graph"))
    old, new = str(Difference("key", a, b)).split(" -> ")
    assert "eager" in old and "graph" in new


@given(st.dictionaries(st.integers(1, 5000), st.integers(1, 999)), st.integers(1, 5000))
def test_bars_cover_each_size_once_and_none_lies_across_the_ceiling(samples, ceiling):
    ranges = size_ranges(samples, 1, 5000, [ceiling], 48)
    assert (ranges[0][0], ranges[-1][1]) == (1, 5000) and len(ranges) <= 48
    assert all(low == high + 1 for (_, high), (low, _) in pairwise(ranges))
    assert ceiling in {high for _, high in ranges}
