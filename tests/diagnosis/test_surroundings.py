"""Pods, GPUs, package lists and Slurm, in synthetic files and in the corpus."""

import json
import random
import re
import shutil

import pytest
import yaml

from logscope.checks.verifying import verify
from logscope.diagnosis.diagnosing import diagnose
from logscope.ingestion.ingest import ingest
from logscope.runs.catalog import catalog
from logscope.runs.defaults import candidate
from logscope.runs.settings import differences
from logscope.store.snapshot import open_snapshot
from tests.diagnosis import logs
from tests.parsing import parse

DESCRIBE = """\
Name:         chat-0
Namespace:    serving
Node:         {node}/192.0.2.4
Containers:
  proxy:
    Image:          acme/proxy:3
    Restart Count:  0
  engine:
    Image:  acme/engine:7
    Args:
      --config
      {{"a": 1}}
      --api-key
      hunter2hunter2
    State:          Running
    Last State:     {last}
    Restart Count:  {restarts}
    Limits:
      memory:          24Gi
      nvidia.com/gpu:  2
    Environment:
      NCCL_DEBUG:    WARN
      VLLM_API_KEY:  hunter2hunter2
      VLLM_HOST_IP:   (v1:status.podIP)
Events:
  Type     Reason     Age               From     Message
  ----     ------     ----              ----     -------
  Warning  Unhealthy  3m (x9 over 5m)   kubelet  Startup probe failed: connection refused
"""
HEALTHY = DESCRIBE.format(node="gpu-a", last="", restarts=0)
OOM = "Terminated\n      Reason:  OOMKilled\n      Exit Code:  137"
KILL = "  Normal   Killing    2m    kubelet  Container engine failed startup probe, will be restarted\n"
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "chat-0"},
    "spec": {"nodeName": "gpu-a", "containers": [{"name": "engine", "image": "acme/engine:7"}]},
    "status": {"reason": "Evicted", "message": "The node was low on resource: memory."},
}
LIST = {"apiVersion": "v1", "items": [POD], "kind": "List"}
TABLE = """\
| NVIDIA-SMI 570.1      Driver Version: 570.1     CUDA Version: 12.8 |
|   0  Acme G1     On  |   00000000:01:00.0 Off |        0 |
|   1  Acme G1     On  |   00000000:02:00.0 Off |        {ecc} |

|    0   N/A  N/A     70      C   sglang::scheduler_TP0     900MiB |
|    1   N/A  N/A     71      C   sglang::scheduler_TP1     900MiB |
"""
QUERY = """\
=====NVSMI LOG=====
Driver Version   : 570.1
GPU 00000000:01:00.0
    Clocks Event Reasons
        SW Power Cap          : Active
        SW Thermal Slowdown   : {hot}
    ECC Errors
        Aggregate
            DRAM Uncorrectable   : 3
"""
CSV = "index, name, ecc.errors.uncorrected.volatile.total\n0, Acme G1, 0\n1, Acme G1, 2\n"
EVENTS = """\
LAST SEEN   TYPE      REASON    OBJECT        MESSAGE
4m          Normal    Killing   pod/chat-0    Stopping container engine
4m          Warning   BackOff   pod/other-1   Back-off restarting failed container
"""
LIMIT = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-02T03:20:00 DUE TO TIME LIMIT ***"
INFO = {"model_path": "m", "tp_size": 2, "api_key": "hunter2hunter2", "version": "1.0.1"}
CHECK_ENV = (
    "Python: 3.12.1\nCUDA available: True\nGPU 0,1: Acme G1\nsglang: 1.0.1\nulimit soft: 9\n"
)


def text(*lines):
    return "\n".join(lines) + "\n"


def events_json(*events, subject="involvedObject", message="message"):
    items = [
        {"apiVersion": "v1", "count": 7, "kind": "Event", "reason": reason, message: said}
        | {subject: {"kind": "Pod", "name": pod}}
        for pod, reason, said in events
    ]
    return json.dumps(
        {"apiVersion": "v1", "items": items, "kind": "List"}, indent=4, sort_keys=True
    )


PROBE_KILL = ("chat-0", "Killing", "Container engine failed startup probe, will be restarted")
OTHER_POD = ("other-1", "BackOff", "Back-off restarting failed container")
EVICTION = ("chat-0", "Evicted", "The node was low on resource: memory.")
SERVED = text(*logs.boot(), *logs.work(10, 200))
LOADING = text(logs.boot()[0], logs.at(80, "Load weight begin. avail mem=70 GB", "TP0"))
CRASHED = SERVED + text(*logs.raised(201, "KeyError: 3"))
# Each run's files, and the reasons of its incidents.
RUNS = {
    "healthy": (
        {"a.log": SERVED, "d.txt": HEALTHY, "q.txt": QUERY.format(hot="Not Active")},
        [],
    ),
    "probe": (
        {"a.log": LOADING + logs.at(90, "SIGTERM received.\n"), "d": HEALTHY + KILL},
        ["pod-probe-kill"],
    ),
    "oom": (
        {"a.log": SERVED, "d.txt": DESCRIBE.format(node="n", last=OOM, restarts=1)},
        ["pod-out-of-memory"],
    ),
    "crash": (
        {"a.log": CRASHED, "d.txt": DESCRIBE.format(node="n", last="", restarts=2)},
        ["fatal-exception"],
    ),
    "yaml": ({"pod.yaml": yaml.dump(LIST)}, ["pod-evicted"]),
    "json": ({"pod.json": json.dumps(LIST, indent=2)}, ["pod-evicted"]),
    "ecc": ({"a.log": TABLE.format(ecc=2) + SERVED}, ["gpu-ecc-count"]),
    "hot": ({"q.txt": QUERY.format(hot="Active")}, ["gpu-throttled"]),
    "csv": ({"gpus.csv": CSV}, ["gpu-ecc-count"]),
    "lost": ({"s": "Unable to determine the device handle for GPU0: x\n"}, ["gpu-unreadable"]),
    "neighbour": ({"a.log": SERVED, "events.txt": EVENTS}, []),
    "events-json": ({"a.log": LOADING, "e.json": events_json(PROBE_KILL)}, ["pod-probe-kill"]),
    "events-api": (
        {"e": events_json(EVICTION, subject="regarding", message="note")},
        ["pod-evicted"],
    ),
    "neighbour-json": (
        {"a.log": SERVED, "e.json": events_json(("chat-0", "Pulled", "Present"), OTHER_POD)},
        [],
    ),
    "limit": ({"a.log": SERVED + text(LIMIT)}, []),
    "early-limit": ({"a.log": LOADING + text(LIMIT)}, ["job-time-limit"]),
    "sacct": ({"s.txt": "JobID|State\n7|FAILED\n7.0|OUT_OF_MEMORY\n"}, ["job-out-of-memory"]),
    "info": ({"a.log": SERVED, "server_info.json": json.dumps(INFO)}, []),
    "ticket": (
        {"t.md": f"It died.\n```\n{CRASHED}```\n```\n{CHECK_ENV}```\n"},
        ["fatal-exception"],
    ),
    "wishes": ({"a.log": SERVED, "requirements.txt": "torch==2.9.0\n"}, []),
}


def stored(root, runs):
    for name, files in runs.items():
        (root / "in" / name).mkdir(parents=True)
        for file, content in files.items():
            (root / "in" / name / file).write_text(content)
    ingest([str(root / "in")], root / "store")
    return open_snapshot(root / "store")


def config(store, run):
    known = catalog(store)
    return {key: value.text for key, value in known.config(known.arm(run)).items()}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    runs = {name: files | {"run.toml": f'name = "{name}"\n'} for name, (files, _) in RUNS.items()}
    return stored(tmp_path_factory.mktemp("surroundings"), runs)


@pytest.mark.parametrize("run", RUNS)
def test_the_incidents_of_a_run(store, run):
    [found] = diagnose(store, [run])
    assert [finding.reason for finding in found.incidents] == RUNS[run][1]


@pytest.mark.parametrize(
    ("run", "outcome"), [("limit", "ok"), ("neighbour", "ok"), ("oom", "crashed")]
)
def test_only_a_fault_of_its_own_changes_a_runs_outcome(store, run, outcome):
    assert diagnose(store, [run])[0].end.outcome == outcome


def test_a_gpus_fault_names_the_rank_on_it(store):
    assert diagnose(store, ["ecc"])[0].findings[0].title.endswith("(TP1)")


def test_the_surroundings_become_config_with_no_secret(store):
    expected = {
        "healthy": {"image": "acme/engine:7", "hostname": "gpu-a", "NCCL_DEBUG": "WARN"},
        "json": {"image": "acme/engine:7"},
        "ecc": {"driver_version": "570.1", "gpu_model": "Acme G1"},
        "info": {"sglang_version": "1.0.1"},
        "ticket": {"sglang_version": "1.0.1", "gpu_model": "Acme G1"},
    }
    for run, values in expected.items():
        assert values.items() <= config(store, run).items()
        assert "hunter2" not in str(config(store, run))
    assert "VLLM_HOST_IP" not in config(store, "healthy")
    assert "torch_version" not in config(store, "wishes")


def test_another_host_is_no_difference_and_no_file_withholds_a_pass(tmp_path):
    def files(node):
        return {
            "server.log": SERVED,
            "describe.txt": DESCRIBE.format(node=node, last="", restarts=0).replace("chat-0", node),
            "events.txt": EVENTS.rpartition("4m")[0],
            "gpus.csv": CSV.replace("2", "0"),
            "server_info.json": '{"version": "0.9.0"}',
        }

    runs = {"one": files("gpu-a"), "two": files("gpu-b"), "z": {"smi": TABLE.format(ecc=0)}}
    store = stored(tmp_path, runs)
    known = catalog(store)
    assert differences(*(known.config(known.arm(run)) for run in ("one", "two"))) == []
    assert candidate(store).run != "z"
    [verdict] = verify(store, ["server-healthy"], ["two"], []).verdicts
    assert verdict.verdict == "PASS"


def test_a_launch_that_died_after_nvidia_smi_is_still_the_run_to_judge(tmp_path):
    died = TABLE.format(ecc=0) + "run.sh: line 4: serve: command not found\n"
    store = stored(tmp_path, {"before": {"server.log": SERVED}, "after": {"server.log": died}})
    assert candidate(store).run == "after"


def test_damaged_output_is_read_without_an_error():
    chance = random.Random(1)
    whole = [HEALTHY + KILL, yaml.dump(POD), TABLE, QUERY, CSV, EVENTS, CHECK_ENV, "JobID State\n"]
    damaged = [
        line[: chance.randrange(len(line) + 1)] if chance.random() < 0.15 else line
        for sample in whole * 25
        for line in sample.splitlines()
        if chance.random() < 0.9
    ]
    tables = parse(text(*damaged))
    assert tables["lines"].height == len(damaged)
    assert set(tables["settings"]["origin"]) == {"surroundings"}


def test_the_corpus_agrees_with_its_manifest(shared, tmp_path):
    corpus = shared / "corpus/surroundings"
    entries = {
        entry["file"].replace(".", "-"): entry
        for entry in json.loads((corpus / "manifest.json").read_text())
    }
    for run, entry in entries.items():
        (tmp_path / "in" / run).mkdir(parents=True)
        shutil.copy(corpus / entry["file"], tmp_path / "in" / run)
    store = stored(tmp_path, {})
    for run, entry in entries.items():
        expect, findings = entry["expect"], diagnose(store, [run])[0].findings
        assert set(expect.get("config_values", ())) <= set(config(store, run).values()), run
        if expect["fault"]:
            assert re.search(expect["fault"], findings[0].title), run
        else:
            assert findings == [], run
