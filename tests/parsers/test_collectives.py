"""Flight Recorder dumps, PyTorch's watchdog, NCCL's lines and RAS."""

import json
import os
import pickle
import tracemalloc
from collections import Counter
from io import BytesIO

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logscope_parsers.collectives import flight_recorder
from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.registry import recognise
from tests.parsing import parse
from tools.samples.hanging import dump, entry

ENTRIES = [entry("0", 1), entry("1", 1, op="send 0->1"), entry("0", 2, done=False)]
DUMP = dump(ENTRIES, {"0": range(4), "1": [2, 3]})
ENCODINGS = {"pickle": lambda v: pickle.dumps(v, 2), "json": lambda v: json.dumps(v).encode()}


def read(data, path="/job/trace_rank_2"):
    """Each table's rows, and the error that ended the reading."""
    document, tables = Document(path, lambda: BytesIO(data)), {}
    try:
        for name, frame in recognise(document).parse(document):
            tables.setdefault(name, []).extend(frame.to_dicts())
    except BadInput as error:
        return tables, str(error)
    return tables, None


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_dump_gives_its_entries_and_groups(encoding):
    tables, error = read(ENCODINGS[encoding](DUMP))
    assert error is None
    assert [
        (r["rank"], r["process_group"], r["is_p2p"], r["seq"], r["op"], r["finished"])
        for r in tables["collectives"]
    ] == [
        ("rank2", "0", False, 1, "all_reduce", True),
        ("rank2", "1", True, 1, "send 0->1", True),
        ("rank2", "0", False, 2, "all_reduce", False),
    ]
    assert [(g["members"], g["completed"], g["waiting"]) for g in tables["process_groups"]] == [
        ([0, 1, 2, 3], 1, 2),
        ([2, 3], 1, None),
    ]


@pytest.mark.parametrize(
    ("path", "rank"),
    [
        ("/a/_dump_14", 14),
        ("/a/job7_rank_3_of_8.pkl", 3),
        ("/a/trace_12.json", 12),
        ("/a/rank5/trace.pkl", 5),
    ],
)
def test_the_rank_comes_from_the_name(path, rank):
    assert read(pickle.dumps(DUMP), path)[0]["collectives"][0]["rank"] == f"rank{rank}"


def test_a_dump_with_no_rank_in_its_name_says_so():
    assert "only in its name" in read(pickle.dumps(DUMP), "/a/trace.pkl")[1]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_global_is_refused_by_name_and_not_run(tmp_path, protocol):
    class Runs:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    value = DUMP | {"entries": [Runs()]} if protocol else Runs()
    data = pickle.dumps(value, protocol)
    for tried in (data, data[:-2]):
        tables, error = read(tried)
        assert not tables and "posix.mkdir" in error
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(st.data())
def test_a_cut_dump_gives_the_entries_before_the_cut(encoding, data):
    whole = ENCODINGS[encoding](DUMP)
    tables, error = read(whole[: data.draw(st.integers(60, len(whole) - 1))])
    rows = tables.get("collectives", [])
    assert "cut short" in error
    assert rows == read(whole)[0]["collectives"][: len(rows)]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_dump_cut_in_its_last_entry_keeps_the_others(encoding):
    assert len(read(ENCODINGS[encoding](DUMP)[:-30])[0]["collectives"]) == 2


@given(
    st.sampled_from(sorted(ENTRIES[0]) + ["frames", "time_created_ns", "record_id"]),
    st.recursive(st.none() | st.integers() | st.text(max_size=5) | st.floats(), st.lists),
)
def test_any_value_in_an_entry_is_read_or_refused(key, value):
    odd = DUMP | {"entries": [DUMP["entries"][2] | {key: value}]}
    tables, error = read(pickle.dumps(odd, 2))
    assert bool(tables) != bool(error)


def test_one_value_repeated_to_a_huge_size_is_refused():
    wide = entry("0", 1, input_sizes=[[1] * 32] * 16_000)
    assert "tensors allowed" in read(pickle.dumps({"entries": [wide] * 100_000}, 2))[1]


def test_parts_of_a_coalesced_operation_end_with_it():
    parts = [entry("0", 1, False), entry("0", 1, op="coalesced"), entry("0", 2, False)]
    rows = read(pickle.dumps(dump(parts, {"0": [0, 1]})))[0]["collectives"]
    assert [row["finished"] for row in rows] == [True, True, False]


WORK = (
    "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=BROADCAST, "
    "Timeout(ms)=1000) ran for 1004 milliseconds before timing out."
)
DYING = f"[PG 0 Rank 0] Process group watchdog thread terminated with exception: {WORK}"


@pytest.mark.parametrize(
    "lines", [[WORK, DYING, f"  what():  {DYING}"], [DYING, f"  what():  {DYING}"]]
)
def test_a_timeout_counts_once_however_often_it_is_quoted(lines):
    events = parse("".join(f"[rank2]:[E ProcessGroupNCCL.cpp:1] {x}\n" for x in lines))["events"]
    assert events.select("kind", "rank", "line_no").rows() == [("collective_timeout", "rank2", 1)]


def test_a_prompt_that_quotes_these_lines_states_nothing():
    quoted = f"a:1:1 [0] NCCL INFO NCCL_GRAPH_REGISTER set by environment to 0. {WORK}"
    tables = parse(f"[2026-01-02 03:04:05] Receive: obj=GenerateReqInput(text='{quoted}')\n")
    assert not tables.keys() & {"settings", "events"}


@given(st.text("abc%|# ", max_size=20), st.integers(-5, 10**6))
def test_a_setting_is_found_in_mid_line(junk, value):
    line = f"{junk} gpu-1:7:9 [0] NCCL INFO NCCL_X set by environment to {value}.\n"
    assert parse(line)["settings"].select("key", "value").rows() == [("NCCL_X", str(value))]


def test_ras_json_is_repaired_and_names_the_missing_and_the_late():
    def member(rank, count):
        return {"rank": rank, "collective_counts": {"AllReduce": count}}

    missing = {"rank": 3, "nvml_dev": 3, "status": {"considered_dead": True}}
    ranks = [member(0, 9), member(1, 8), member(2, 9)]
    comm = {"hash": "0xab", "size": 4, "ranks": ranks, "missing_ranks": [missing]}
    text = json.dumps({"communicators_count": 1, "communicators": [comm]})
    tables, error = read(text.replace('3, "status"', '3\n "status"').encode(), "/a/ras.json")
    found = [json.loads(row["extra"]) for row in tables["events"]]
    assert error is None
    assert [(f["status"], f["ranks"]) for f in found] == [("INCOMPLETE", [3]), ("MISMATCH", [1])]


STATUS_FIELDS = {"last_enqueued": "enqueued", "last_completed": "completed", "pg_guid": "group"}


def test_real_logs_agree_with_their_manifest(shared):
    folder = shared / "corpus" / "nccl"
    for item in json.loads((folder / "manifest.json").read_text()):
        expect = item["expect"]
        if "lines" not in expect:
            continue
        tables = parse(Document(str(folder / item["file"])).text(10**7))
        rows = {name: frame.to_dicts() for name, frame in tables.items()}
        stated, events = rows.get("settings", []), rows.get("events", [])
        of = {e["kind"]: [] for e in events}
        for event in events:
            of[event["kind"]].append(event | json.loads(event["extra"] or "{}"))
        members = tables.get("communicators", pl.DataFrame(schema=["comm_rank", "comm_id", "size"]))
        timeouts = sorted(of.get("collective_timeout", []), key=lambda event: event["rank"])
        found = {
            "nccl_versions": sorted({s["value"] for s in stated if s["key"] == "nccl_version"}),
            "env_names": sorted({s["key"] for s in stated if s["key"].isupper()}),
            "init_ranks": sorted(members["comm_rank"]),
            "init_complete": members.height,
            "nranks": list(set(members["size"])),
            "coll_lines": len(rows.get("collectives", [])),
            "xid_lines": Counter(event["code"] for event in of.get("xid", [])),
            **{
                key: next((type(expect[key])(e[field]) for e in of["collective_status"]), None)
                for key, field in STATUS_FIELDS.items()
                if key in expect
            },
            "comm_ids": list(set(members["comm_id"])),
            "nccl_warn_markers": len(of.get("nccl_warning", [])),
            "xid_pci": list({event["pci"] for event in of.get("xid", [])}),
            "timeouts": [
                {"rank": int(e["rank"][4:]), "seq": int(e["seq"]), "op": e["op"]} for e in timeouts
            ],
        }
        keys = found.keys() & expect.keys()
        assert {k: found[k] for k in keys} == {k: expect[k] for k in keys}, item["file"]


def test_real_ras_reports_agree_with_their_manifest(shared):
    folder = shared / "corpus" / "nccl"
    manifest = json.loads((folder / "manifest.json").read_text())
    reports = {item["file"]: item["expect"] for item in manifest if "errors" in item["expect"]}
    assert len(reports) == 4
    for name, expect in reports.items():
        events = parse((folder / name).read_text()).get("events", pl.DataFrame()).to_dicts()
        last = (events[-1] | json.loads(events[-1]["extra"])) if events else {}
        found = {
            "errors": last.get("status", "OK"),
            "comm_hash": last.get("comm"),
            "culprit": last.get("ranks", []),
            "culprit_count": last.get("launched"),
            "dead_pid": last.get("pid"),
            "dead_node": last.get("node"),
        }
        keys = expect.keys() - {"ranks", "majority_count"}  # no answer rests on the job's size
        assert {k: found[k] for k in keys} == {k: expect[k] for k in keys}, name
        if count := expect.get("majority_count"):
            most = expect["ranks"] - len(expect["culprit"])
            assert f"{most} ranks have launched up to operation {count}" in last["message"]


@pytest.mark.parametrize("data", [b"\x80\x02}r\xff\xff\xff\x7f.", b"\x80\x05\x96\0\0\0\0\4\0\0\0."])
def test_a_garbled_number_reserves_no_memory(data):
    tracemalloc.start()
    error = read(data)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error and peak < 2 * flight_recorder.MAX_BYTES


@given(st.data())
def test_a_garbled_pickle_is_read_or_refused(data):
    garbled = bytearray(pickle.dumps(DUMP, 2))
    garbled[data.draw(st.integers(2, len(garbled) - 1))] = data.draw(st.integers(0, 255))
    assert any(read(bytes(garbled)))
