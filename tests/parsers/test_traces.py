import gzip
import json
import os
import sqlite3
from contextlib import closing
from io import BytesIO
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logscope_parsers import registry
from logscope_parsers.errors import BadInput
from logscope_parsers.frames import conform
from logscope_parsers.reading.document import Document
from logscope_parsers.schemas import FACTS
from logscope_parsers.traces import events, export
from logscope_parsers.traces.names import call_kind
from logscope_parsers.traces.steps import read_step
from tests.tracing import BASE_NS, Program


def program():
    return Program().steps(2, lambda p: p.kernel().copy(7, "DtoH").record(7).wait(13).sync())


def parsed(source):
    """Each table's rows, and why reading stopped, if it did."""
    content = source.encode() if isinstance(source, str) else source
    document = (
        Document("t", lambda: BytesIO(content))
        if isinstance(content, bytes)
        else Document(str(source))
    )
    frames, error = {}, None
    try:
        for name, frame in registry.recognise(document).parse(document):
            frames.setdefault(name, []).append(conform(FACTS[name], frame))
    except BadInput as problem:
        error = str(problem)
    return {name: pl.concat(parts).to_dicts() for name, parts in frames.items()}, error


def trace(found=None, **options):
    document = {"baseTimeNanoseconds": BASE_NS, "traceEvents": found or program().events()}
    return json.dumps(document, **options)


def changed(path, *statements):
    with closing(sqlite3.connect(path)) as connection, connection:
        for statement in statements:
            connection.execute(statement)
    return path


def test_both_profilers_fill_the_tables_alike(tmp_path):
    kineto, _ = parsed(program().kineto(tmp_path / "t.json", own_sync=False))
    with patch.object(export, "_CHUNK_ROWS", 2):
        nsight, _ = parsed(program().nsight(tmp_path / "t.sqlite"))
    own = dict.fromkeys(("line_no", "pid", "result"))
    for table in ("kernels", "copies", "cuda_calls", "ranges", "steps"):
        assert [row | own for row in kineto[table]] == [row | own for row in nsight[table]]
    assert [row["line_no"] for row in nsight["cuda_calls"]] == list(range(1, 11))
    listed = program().events(own_sync=False)
    assert {listed[row["line_no"] - 1]["cat"] for row in kineto["kernels"]} == {"kernel"}


@pytest.mark.parametrize(
    "saved",
    [
        trace(indent=2).replace("\n", "\r\n"),
        trace(separators=(",", ":"), sort_keys=True),
        trace().encode("utf-8-sig"),
        trace().encode("utf-16"),
        gzip.compress(trace().encode()),
        json.dumps({"traceEvents": program().events(), "baseTimeNanoseconds": BASE_NS}),
        '{"schemaVersion": 1, "deviceProperties": [' + "{}, " * 30000 + "{}], " + trace()[1:],
        trace().replace('"stream": 7}', '"stream": 7, "memory bandwidth (GB/s)": inf}'),
        trace().replace('"tid": 1,', '"tid": "1",').replace('"stream": 7', '"stream": "7"'),
        trace().replace('"args": {}', '"args": {"shapes": [{"a": 1}, {"b": "}, {\\"c"}]}'),
        trace().replace('"args": {}', '"args": null'),
        trace()[:-2] + ",]}",
        trace().replace(str(BASE_NS), f'"{BASE_NS}"'),
        trace().replace(str(BASE_NS), f"{BASE_NS}.0"),
        f"```json\n{trace()}\n```\n",
    ],
    ids=range(15),
)
def test_a_trace_reads_alike_however_it_was_saved(saved):
    assert parsed(saved) == parsed(trace())


def test_times_keep_their_nanoseconds_and_ranks_come_from_the_trace():
    event = {
        "ph": "X",
        "cat": "kernel",
        "name": "k",
        "pid": 0,
        "tid": 7,
        "ts": 7322460652830.602,
        "dur": 0.157,
    }
    [row] = parsed(trace([event])[:-1] + ', "distributedInfo": {"rank": 3}}')[0]["kernels"]
    assert (row["start_ns"] - BASE_NS, row["end_ns"] - row["start_ns"]) == (7322460652830602, 157)
    assert (row["stream"], row["rank"]) == (7, "rank3")


def test_a_merged_trace_is_split_by_its_labels_and_refused_without_them():
    ranks = [Program(pid).steps(2, lambda p: p.kernel()).events() for pid in (10, 11)]
    labelled = [e | {"pid": f"[TP0{n}-DP00] {e['pid']}"} for n in (0, 1) for e in ranks[n]]
    tables, error = parsed(trace(labelled)[:-1] + ', "distributedInfo": {"rank": 0}}')
    assert error is None
    for table in ("kernels", "steps"):
        found = [(row["pid"], row["rank"]) for row in tables[table]]
        assert found == [(0, None), (0, None), (1, None), (1, None)]
    tables, error = parsed(trace([*ranks[0], *ranks[1]]))
    assert "traces" not in tables and "ingest each rank's own trace" in error


def test_python_frames_are_steps_only_where_nothing_else_is():
    name = "sglang/srt/managers/scheduler.py(1742): run_batch"
    frame = {"ph": "X", "cat": "python_function", "name": name, "tid": 1, "ts": 900, "dur": 9000}
    unmarked = Program().replay(7).events()
    for listed, families in ((unmarked, ["frames"]), (program().events(), ["numbered"] * 2)):
        assert [row["family"] for row in parsed(trace([frame, *listed]))[0]["steps"]] == families


def read_events(text, block):
    found = []
    with patch.object(events, "PIECE_CHARS", block):
        reader = events.EventReader(text[at : at + block] for at in range(0, len(text), block))
        try:
            for piece in reader.pieces():
                found += [event.name for event in piece]
        except BadInput as error:
            return found, str(error)
    return found, None


names = st.lists(
    st.lists(st.sampled_from(['}, {"', "]", "\\", "é", "a", "\n"])).map("".join), min_size=1
)


@settings(max_examples=100)
@given(names, st.integers(1, 200), st.floats(0, 1))
def test_any_cut_gives_exactly_the_whole_events(labels, block, share):
    texts = [json.dumps({"name": name, "args": {"x": [{"y": 1}, {"z": True}]}}) for name in labels]
    head = '{"traceEvents": ['
    text = head + ",\n".join(texts) + "]}"
    assert read_events(text, block) == (labels, None)
    size = len(head) + int(share * (len(text) - len(head) - 2))
    whole = sum(len(head + ",\n".join(texts[: at + 1])) <= size for at in range(len(texts)))
    found, error = read_events(text[:size], block)
    assert found == labels[:whole] and "cut off" in error


values = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.just([1])
)


@settings(max_examples=25)
@given(
    st.integers(0, 19),
    st.sampled_from(["name", "tid", "ts", "dur", "args", "stream", "correlation"]),
    values,
)
def test_an_odd_value_costs_at_most_its_event(at, key, value):
    listed = program().events()
    (listed[at] if key in listed[at] else listed[at]["args"])[key] = value
    tables, _ = parsed(trace(listed))
    assert (
        sum(len(tables.get(name, [])) for name in ("kernels", "copies", "cuda_calls", "ranges"))
        >= 16
    )


def test_an_event_with_no_time_is_not_lost_in_silence():
    listed = program().events()
    listed[3]["ts"] = None
    assert parsed(trace(listed))[1] == "it gives no usable time for 1 of its events"


def test_an_endless_event_is_refused():
    with patch.object(events, "MAX_EVENT_CHARS", 1000):
        found, error = read_events('{"traceEvents": [{"name": "a"}, {"name": "' + "x" * 9000, 50)
    assert (found, error) == (["a"], "event 2 exceeds 1,000 characters")


def test_a_broken_event_is_reported_only_if_it_could_matter():
    listed = [{"ph": "X", "cat": "cpu_op", "name": "BAD", "ts": 1}, *program().events()]
    tables, error = parsed(trace(listed).replace("BAD", 'say "hi"'))
    assert (len(tables["kernels"]), error) == (2, None)
    tables, error = parsed(trace(listed).replace('"gemm"', '"ge"mm"', 1))
    assert len(tables["kernels"]) == 1 and "1 of its events could not be read" in error


def test_cut_compression_and_glued_traces_keep_what_is_whole():
    listed = Program().steps(3000, lambda p: p.kernel()).events()
    tables, error = parsed(gzip.compress(trace(listed).encode())[:-200])
    assert 0 < len(tables["kernels"]) < 3000 and "truncated" in error
    assert "several traces" in parsed(trace() + trace())[1]


@pytest.mark.parametrize("table", ["RUNTIME", "KERNEL", "MEMCPY", "SYNCHRONIZATION", "CUDA_EVENT"])
def test_any_table_of_an_export_may_be_missing(tmp_path, table):
    path = program().nsight(tmp_path / "t.sqlite")
    tables, error = parsed(
        changed(path, f"DROP TABLE CUPTI_ACTIVITY_KIND_{table}", "DROP TABLE StringIds")
    )
    assert error is None
    assert tables["traces"][0]["gpu_rows"] == (2 if table in ("KERNEL", "MEMCPY") else 4)


def test_nulls_and_gaps_keep_rows_aligned(tmp_path):
    path = Program().kernel(1).kernel(2).kernel(3).kernel(4).nsight(tmp_path / "t.sqlite")
    kernels = "CUPTI_ACTIVITY_KIND_KERNEL"
    changed(path, f"UPDATE {kernels} SET correlationId = NULL WHERE streamId IN (1, 4)")
    rows = parsed(changed(path, f"DELETE FROM {kernels} WHERE streamId = 2"))[0]["kernels"]
    found = [(row["line_no"], row["stream"], row["correlation"]) for row in rows]
    assert found == [(1, 1, None), (3, 3, 3), (4, 4, None)]


def test_only_listed_variables_and_no_secret_leave_an_export(tmp_path):
    with (one := Program()).range("load api_key=hunter2"):
        one.kernel()
    variables = ['NCCL_GRAPH_REGISTER="0"', 'MY_PIN="hunter2"', 'VLLM_API_KEY="hunter2"']
    path = changed(
        one.nsight(tmp_path / "odd #name?.sqlite"),
        "CREATE TABLE META_DATA_CAPTURE (name, value)",
        *(
            f"INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', '{v}')"
            for v in variables
        ),
        "INSERT INTO StringIds VALUES (99, 'OTHER=hunter2')",
    )
    before = path.read_bytes()
    tables, _ = parsed(path)
    assert "hunter2" not in str(tables)
    settings = {row["key"]: row["value"] for row in tables["settings"]}
    assert settings == {"NCCL_GRAPH_REGISTER": "0", "VLLM_API_KEY": "<masked>"}
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_foreign_or_damaged_database_is_named_as_such(tmp_path):
    foreign = changed(tmp_path / "app.db", "CREATE TABLE users (name)")
    assert parsed(foreign) == ({}, "it is a SQLite database, but not an export of Nsight Systems")
    content = program().nsight(tmp_path / "t.sqlite").read_bytes()
    for damaged in (content[: len(content) // 2], content[:16] + bytes(5000)):
        assert "damaged or cut off" in parsed(damaged)[1]


@pytest.mark.parametrize("code", [None, 0, 1])
def test_a_report_goes_through_nsys_if_there_is_one(tmp_path, monkeypatch, code):
    report = tmp_path / "my run.nsys-rep"
    report.write_bytes(b"NVIDIA Tegra Profiler Report \0\1")
    made = program().nsight(tmp_path / "made.sqlite")
    if code is not None:
        (tmp_path / "nsys").write_text(
            f'#!/bin/sh\nPATH="{os.defpath}" cp "{made}" "$5"\nexit {code}\n'
        )
        (tmp_path / "nsys").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    tables, error = parsed(report)
    if code == 0:
        assert (len(tables["kernels"]), error) == (2, None)
    else:
        assert (
            not tables
            and f"nsys export -t sqlite -o '{tmp_path}/my run.sqlite' '{report}'" in error
        )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("step[DECODE bs=32]", ("decode", 32)),
        ("step[EXTEND bs=2 toks=4096]", ("prefill", 2)),
        ("execute_context_0(0)_generation_12(12)", ("decode", 12)),
        ("execute_99_context_2(sq90)_generation_9(sq9)", ("mixed", 11)),
        ("[Executor] _forward_step 31: 0 ctx reqs, 8 gen reqs", ("decode", 8)),
        ("decode bs=4", ("decode", 4)),
        ("Iteration 7, batch_size: 16", (None, 16)),
        ("ProfilerStep#3", (None, None)),
        ("capture bs=32", None),
        ("warmup step=1 bs=8", None),
        ("Optimizer.step#SGD.step", None),
        ("attention bs=8", None),
        ("timestep 3", None),
    ],
)
def test_step_names(name, expected):
    step = read_step(name)
    assert (step and (step.mode, step.batch_size)) == expected


@pytest.mark.parametrize(
    ("kind", "calls"),
    {
        "launch": "cuLaunchKernelEx hipExtModuleLaunchKernel cudaLaunchKernelExC_v11060",
        "graph_launch": "cudaGraphLaunch_v10000 hipGraphLaunch cuGraphLaunch",
        "copy": "cudaMemcpyAsync_ptsz_v7000 cuMemcpyDtoHAsync_v2 cudaMemcpy2DAsync",
        "blocking_copy": "cudaMemcpy hipMemcpyWithStream cuMemcpyDtoH_v2",
        "device_sync": "cuCtxSynchronize hipDeviceSynchronize",
        "event_record": "cudaEventRecord cudaEventRecordWithFlags_v11010",
        None: "cudaLaunchHostFunc cudaStreamIsCapturing INVALID",
    }.items(),
)
def test_call_names(kind, calls):
    assert set(map(call_kind, calls.split())) == {kind}
