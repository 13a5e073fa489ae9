"""The fast path for batch lines, against a slow and obvious parser."""

import json
import re
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logscope_parsers.engines.sglang.batches import BatchFormat
from tests.parsing import parse

LINE = re.compile(
    r"\[([\d-]+ [\d:]+)(?:\.\d+)?((?: [A-Z_]+\d+)*)\] Decode batch(?: \[(\d+)\])?[.,] (.*)"
)


def slow_parse(text):
    for number, line in enumerate(text.split("\n"), 1):
        if found := LINE.search(re.sub(r"\x1b\[[0-9;]*m", "", line).rstrip("\r")):
            fields = dict(pair.split(": ") for pair in found[4].rstrip(", ").split(", "))
            flag = next((fields.pop(key) for key in list(fields) if key.endswith(" graph")), None)
            yield {
                "line_no": number,
                "ts": found[1],
                "rank": re.sub(r" PID\d+", "", found[2]).strip() or None,
                "iteration": found[3] and int(found[3]),
                "batch_size": int(fields.pop("#running-req")),
                "cuda_graph": flag and flag == "True",
                "throughput": float(fields.pop("gen throughput (token/s)")),
                "queued": int(fields.pop("#queue-req")),
                "tokens": int(fields.pop("#token")) if "#token" in fields else None,
                "accept_length": float(fields.pop("accept len"))
                if "accept len" in fields
                else None,
                "extra": fields,
            }


integers = st.integers(0, 10**6).map(str)
decimals = st.floats(0, 1e5).map("{:.2f}".format)
VALUES = {
    "#running-req": integers,
    "gen throughput (token/s)": decimals,
    "#queue-req": integers,
    "#token": integers,
    "accept len": decimals,
    "mamba num": integers,
    "fwd occupancy": decimals.map("{}%".format),
    "est. read BW (GB/s per GPU)": decimals,
    "new mode": st.sampled_from(["fast", "a b"]),
}


@st.composite
def shapes(draw):
    keys = [*list(VALUES)[:3], *draw(st.sets(st.sampled_from(list(VALUES)[3:])).map(sorted))]
    keys += draw(st.sampled_from([[], ["cuda graph"], ["cuda graph"], ["npu graph"]]))
    return (
        draw(st.permutations(keys)),
        draw(st.sampled_from([",", ".", " [77],"])),
        draw(st.sampled_from(["", ", ", ","])),
    )


@st.composite
def logs(draw):
    some_shapes = st.sampled_from(draw(st.lists(shapes(), min_size=1, max_size=5)))
    lines = []
    for _ in range(draw(st.integers(1, 12))):
        keys, head, end = draw(some_shapes)
        body = ", ".join(f"{k}: {draw(VALUES.get(k, st.booleans()))}" for k in keys)
        labels = draw(st.sampled_from(["", " TP0", ".125 DP1 TP4 EP2", " PP1 TP0 PID88"]))
        line = f"[2026-03-04 05:06:07{labels}] Decode batch{head} {body}{end}"
        dirt = draw(
            st.sampled_from(
                ["{}", "{}", "{}", "{}\r", "\x1b[32m{}\x1b[0m", "\r 40%|## | 2/5{}", "noise\n{}"]
            )
        )
        lines.append(dirt.format(line))
    return "\n".join(lines) + draw(st.sampled_from(["", "\n"]))


@given(logs(), st.sampled_from([300, 1 << 20]), st.sampled_from([0, 1000]))
def test_the_fast_path_agrees_with_the_slow_parser(text, piece_bytes, few):
    expected = list(slow_parse(text))
    with mock.patch("logscope_parsers.templates._FEW", few):
        tables = parse(text, piece_bytes)
    rows = [
        {key: row[key] for key in expected[0]}
        | {"ts": f"{row['ts']:%Y-%m-%d %H:%M:%S}", "extra": json.loads(row["extra"] or "{}")}
        for row in tables["decode_batches"].to_dicts()
    ]
    assert rows == expected
    assert "problems" not in tables


WHOLE = (
    "[2026-03-04 05:06:07 TP0] Decode batch, #running-req: 123, #token: 4567, token usage: 0.10, "
    "cuda graph: False, gen throughput (token/s): 891.25, #queue-req: 0"
)


@given(st.integers(1, len(WHOLE)), st.sampled_from(["\n", ""]))
def test_a_cut_line_never_gives_a_wrong_value(length, separator):
    rows = parse(WHOLE[:length] + separator + WHOLE + "\n")["decode_batches"].to_dicts()
    assert {(row["batch_size"], row["cuda_graph"]) for row in rows} == {(123, False)}
    assert {row["throughput"] for row in rows} <= {891.25, None}


@pytest.mark.parametrize(
    "line",
    [
        f"[2026-03-04 05:06:08] Receive: obj=GenerateReqInput(rid='a', text='why? {WHOLE}')",
        f'[2026-03-04 05:06:08] {{"event": "request.received", "obj": {{"text": "see\\n{WHOLE}"}}}}',
        "$ grep 'Decode batch, #running-req: 1, cuda graph: True' server.log",
    ],
)
def test_a_quoted_line_is_not_a_sample(line):
    assert "decode_batches" not in parse(line + "\n")


def test_a_custom_logging_format_still_gives_samples():
    text = "INFO|scheduler|" + WHOLE.partition("] ")[2] + "\n"
    assert parse(text)["decode_batches"]["batch_size"].to_list() == [123]


@pytest.mark.parametrize("end", ["", ",", ", ", " ", ", fwd occupancy: nan%"])
def test_usual_lines_take_the_fast_path(end):
    with mock.patch.object(BatchFormat, "parse", side_effect=AssertionError):
        assert parse(f"{WHOLE}{end}\n" * 3)["decode_batches"]["queued"].to_list() == [0] * 3


@pytest.mark.parametrize(("text", "value"), [("1e5", 1e5), ("2.5E-1", 0.25), ("nan", None)])
def test_an_odd_number_is_read_whole_or_not_at_all(text, value):
    [row] = parse(WHOLE.replace("891.25", text).replace("4567", text))["decode_batches"].to_dicts()
    assert (row["batch_size"], row["throughput"], row["tokens"]) == (123, value, None)


def test_a_line_pasted_with_no_break_spaces_is_a_sample():
    pasted = WHOLE.replace(" ", "\xa0")
    tables = parse(f"{WHOLE}\n{pasted}\n")
    assert tables["decode_batches"].drop("line_no").n_unique() == 1
    assert tables["decode_batches"]["line_no"].to_list() == [1, 2]
    assert tables["lines"]["text"][1] == pasted


def test_a_secret_among_the_fields_does_not_take_the_fast_path():
    tables = parse(f"{WHOLE}, api_key: 123456789\n" * 5)
    assert tables["decode_batches"].height == 5
    assert "123456789" not in str([frame.to_dicts() for frame in tables.values()])
