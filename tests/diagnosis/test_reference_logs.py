"""Real logs, recordings and worked cases, against their known answers."""

import json

import pytest

from logscope.diagnosis.diagnosing import diagnose_paths


def diagnosed(*paths):
    return [finding for one in diagnose_paths(map(str, paths)) for finding in one.findings]


def incidents(*paths):
    return [finding for finding in diagnosed(*paths) if finding.is_incident]


def test_the_first_fault_and_health_of_each_sglang_log(shared):
    folder = shared / "corpus/sglang"
    judged = 0
    for entry in json.loads((folder / "manifest.json").read_text()):
        expected = entry["expect"]
        if expected.get("healthy"):
            assert incidents(folder / entry["file"]) == [], entry["file"]
        elif line_no := expected.get("first_fault_line"):
            [first] = incidents(folder / entry["file"])
            assert first.evidence[0].line_no == line_no, entry["file"]
        else:
            continue
        judged += 1
    assert judged >= 10


@pytest.mark.parametrize(
    "name",
    [
        "nccl/debug_warn_harmless.log",
        "nccl/debug_coll_2.27.log.gz",
        "sglang/pd_prefill_swa.log.gz",
        "sglang/tp2_boot_only.log",
        "trtllm/v1.2.0rc4-serve.log",
        "vllm/v0.6.3-tp4.log",
        "vllm/v0.21-pd-decode-tp4.log",
        "vllm/v0.25-downgrade.log",
    ],
)
def test_noise_and_shutdowns_are_no_incident(shared, name):
    found = incidents(shared / "corpus" / name)
    assert [one.title for one in found if one.signature != "G4"] == []


@pytest.mark.parametrize(
    ("name", "line_no", "signature"),
    [
        ("vllm/v0.13-tp2-crash.log.gz", 155, "X2"),
        ("vllm/pd-decode-nixl-failures.log.gz", 178, "ucx-link"),
        ("trtllm/v0.20-bench-tp2.txt", 150, "X2"),
        ("nccl/kernel_xid119.log", 3, "xid"),
        ("nccl/watchdog_one_rank_reports.err", 61, "H5"),
        ("nccl/watchdog_vllm_tp2_all_ranks.txt", 3, "H5"),
    ],
)
def test_other_logs_have_one_incident(shared, name, line_no, signature):
    [first] = incidents(shared / "corpus" / name)
    assert (first.evidence[0].line_no, first.signature) == (line_no, signature)


def test_a_restart_loop_is_one_finding(shared):
    [first] = incidents(shared / "corpus/vllm/v0.16-restart-loop.txt")
    assert "5 boots, the same error" in first.title


def test_the_decode_side_only_echoes_its_prefill_servers_fault(shared):
    [first] = incidents(*(shared / "corpus/sglang").glob("pd_hang_3of4.*"))
    assert first.signature == "X4"
    assert any("decode" in echo.evidence[0].path for echo in first.echoes)


@pytest.mark.parametrize(
    ("case", "signature", "line_no", "words"),
    [
        ("pd-blame-loop", "P2", 4, ["6 requests failed, in 24 lines", "3 s behind", "Restart"]),
        ("eager-cliff", "G1", 27, ["never came back", "43 ms", "10 ms", "76", "at 32"]),
        ("k8s-odd-rank", "H2", 6, ["suspect rank 2 (TP2)", "check_prefetch_progress", "HiCache"]),
        ("ray-dedup-hang", "H1", 17, ["16 ranks", "NCCL_GRAPH_REGISTER=0", "RAY_DEDUP_LOGS=0"]),
        ("vllm-oom-cascade", "out-of-memory", 3, ["TP2", "--gpu-memory-utilization"]),
    ],
)
def test_a_worked_case(shared, case, signature, line_no, words):
    [first] = incidents(shared / "cases" / case / "logs")
    assert (first.signature, first.evidence[0].line_no) == (signature, line_no)
    assert [word for word in words if word not in repr(first)] == []


@pytest.mark.parametrize(
    ("case", "suspect"), [("cascade", 3), ("skipped_collective", 2), ("healthy", None)]
)
def test_a_recorded_hang_names_its_culprit(shared, case, suspect):
    titles = [one.title for one in incidents(shared / "recordings/hangs" / case)]
    assert [title.partition(": ")[2] for title in titles] == [f"suspect rank {suspect}"] * bool(
        suspect
    )
