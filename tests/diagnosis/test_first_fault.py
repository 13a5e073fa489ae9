"""The rules that tell a first fault from its echoes, and from noise."""

import tempfile

import pytest

from logscope.analyses.incidents.crashes import crash
from logscope.analyses.incidents.signatures import built_in
from logscope.diagnosis.diagnosing import diagnose_paths
from logscope.runs.catalog import catalog
from logscope.store.snapshot import open_snapshot
from tests.diagnosis.logs import (
    BARE,
    GLOO,
    answered,
    at,
    boot,
    raised,
    sigquit,
    timed_out,
    unhealthy,
    work,
)

GLOG = "E0102 03:00:00.000001    41 rdma.cpp:88] Failed to register memory"


@pytest.fixture
def found(tmp_path):
    """Diagnoses logs given as lines. For each incident: its signature and the line that it cites."""

    def diagnose(*logs):
        texts = {str(tmp_path / f"node{n}.log"): lines for n, lines in enumerate(logs)}
        for n, lines in enumerate(logs):
            (tmp_path / f"node{n}.log").write_text("\n".join(lines) + "\n")
        diagnose.all = [one for run in diagnose_paths([str(tmp_path)]) for one in run.findings]
        return [
            (one.signature, texts[one.evidence[0].path][one.evidence[0].line_no - 1])
            for one in diagnose.all
            if one.is_incident
        ]

    return diagnose


def test_a_victim_that_writes_first_is_still_the_echo(found):
    cause = raised(31, "ZeroDivisionError: division by zero", rank="TP1")
    lines = [*boot(), *work(10, 30), *raised(31, GLOO), *cause, sigquit(32)]
    assert found(lines) == [("X1", cause[0])]
    assert found.all[0].quote == "ZeroDivisionError: division by zero"
    assert "X3-peer" in [echo.signature for echo in found.all[0].echoes]


def test_what_a_hang_causes_is_no_cause(found):
    fired = at(400, "Watchdog timeout (self.watchdog_timeout=300)", "TP0")
    [(_, line)] = found(
        [*boot(), *work(10, 30), fired, *raised(405, "OSError: closed", rank="TP1")]
    )
    assert line == fired


def test_an_exception_that_the_server_outlives_is_quoted_as_a_note(found):
    assert found([*boot(), *raised(12, "ValueError: bad role", "", ""), *work(15, 90)]) == []
    assert [(one.role, one.quote) for one in found.all] == [("note", "ValueError: bad role")]


def test_a_failed_request_at_the_end_of_a_log_is_no_incident(found):
    failed = [
        at(31, "ERROR:    Exception in ASGI application"),
        "Traceback (most recent call last):",
    ]
    assert (
        found([*boot(), *work(10, 30), *failed, '  File "a.py", line 1, in f', "KeyError: 1"]) == []
    )


@pytest.mark.parametrize(
    "ending",
    [
        raised(31, "KeyError: '/psm_0a1b'", "", ""),
        raised(31, "ValueError: bad grammar", "Could not compile the schema:"),
        [
            "gpu1:71:90 [3] socket.cc:50 NCCL WARN socketProgress: Connection closed by remote peer b<1>"
        ],
        [GLOG],
    ],
)
def test_noise_at_the_end_of_a_healthy_log_is_no_incident(found, ending):
    assert found([*boot(), *work(10, 30), *ending]) == []


def test_an_exception_does_not_displace_the_crash_before_it(found):
    crash = "Fatal Python error: Segmentation fault"
    lines = [*boot(), *work(10, 30), crash, *raised(31, "OSError: closed", rank="TP1")]
    assert found(lines) == [("native-crash", crash)]


def test_errors_after_a_sigterm_are_the_shutdown(found):
    stop = at(31, "SIGTERM received. signum=None frame=None. Draining requests")
    assert found([*boot(), *work(10, 30), stop, *raised(32, GLOO), sigquit(33)]) == []


def test_errors_around_a_ctrl_c_are_the_shutdown(found):
    lines = [*raised(31, GLOO), *raised(31, "KeyboardInterrupt", "", ""), sigquit(31)]
    assert found([*boot(), *work(10, 30), *lines]) == []


def test_a_sigterm_after_a_fault_does_not_hide_it(found):
    cause = raised(31, "KeyError: 1")
    stop = at(60, "SIGTERM received. signum=None frame=None.")
    assert found([*boot(), *work(10, 30), *cause, stop]) == [("X1", cause[0])]


def test_a_native_error_before_a_stall_is_its_first_fault(found):
    assert found([*boot(), *work(10, 30), GLOG, unhealthy(70), unhealthy(90)]) == [
        ("library-error", GLOG)
    ]


def test_a_native_error_that_was_outlived_before_is_not(found):
    lines = [*boot(), GLOG, *work(10, 90), GLOG, unhealthy(130), unhealthy(150)]
    assert found(lines) == [("X3-health", unhealthy(130))]


def test_a_stall_is_dated_from_after_the_last_work(found):
    lines = [*boot(), unhealthy(20), *work(25, 60), unhealthy(100), unhealthy(120)]
    assert found(lines) == [("X3-health", unhealthy(100))]


def test_a_line_of_an_unknown_library_is_found_unless_it_is_usual(found):
    odd = "[fabricd] ERROR link 3 is down"
    assert found([*boot(), *work(10, 30), odd, sigquit(40)]) == [("last-words", odd)]
    assert found([*boot(), odd, *work(10, 30), odd, sigquit(40)]) == [("X3", sigquit(40))]


def test_a_restart_loop_is_one_finding_and_another_error_is_another(found):
    lines = [
        line
        for n, error in enumerate(["KeyError: 1", "KeyError: 2", "KeyError: 3", "OSError: full"])
        for line in (boot(100 * n)[0], *raised(100 * n + 5, error), sigquit(100 * n + 5))
    ]
    assert len(found(lines)) == 2
    assert "3 boots, the same error" in found.all[0].title


def test_an_untimed_fault_on_a_quiet_node_comes_first(found):
    def node(n):
        words = f"tp_size=2, nnodes=2, node_rank={n}, dist_init_addr='192.0.2.1:5000'"
        return at(0, f"server_args=ServerArgs(model_path='m', {words})")

    fault = "Memory access fault by GPU node-2 (Agent handle: 0x5a) on address 0x7f00."
    fired = at(4400, "Watchdog timeout (self.watchdog_timeout=300)", "TP0")
    assert found([node(0), boot()[1], *work(10, 4000), fired], [node(1), fault]) == [("X4", fault)]


def test_a_hang_after_a_fault_does_not_say_that_no_rank_is_to_blame(cli, tmp_path):
    fault = "Memory access fault by GPU node-2 (Agent handle: 0x5a) on address 0x7f00."
    fired = [at(400, "Watchdog timeout (self.watchdog_timeout=300)", f"TP{n}") for n in (0, 1)]
    (tmp_path / "server.log").write_text("\n".join([*boot(), *work(10, 100), fault, *fired]))
    cli("ingest", tmp_path / "server.log")
    assert cli("hangs").out.splitlines()[0].endswith(", after a fault.")


def test_what_stopped_the_server_comes_before_what_it_outlived(found):
    nan = at(12, "NaN detected in logits; values were sanitized before sampling.", "TP0")
    cause = raised(200, "KeyError: 1")
    assert found([*boot(), nan, *work(15, 195), *cause]) == [("X1", cause[0]), ("C4", nan)]


def test_with_paths_no_store_is_left_anywhere(tmp_path, cli, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    (tmp_path / "s.log").write_text("\n".join([*boot(), *raised(12, "KeyError: 1"), sigquit(12)]))
    result = cli("diagnose", "s.log")
    assert result.code == 0
    assert "KeyError" in result.out.splitlines()[0] and "s.log:3" in result.out
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["s.log", "temp"]


def test_a_store_gives_the_same_json_as_its_paths(tmp_path, cli):
    (tmp_path / "s.log").write_text("\n".join([*boot(), *raised(12, "KeyError: 1"), sigquit(12)]))
    direct = cli("diagnose", "s.log", "--format", "json").json
    cli("ingest", "s.log")
    assert cli("diagnose", "--format", "json").json == direct
    assert [one["role"] for one in direct] == ["cause", "symptom"]
    assert {"run", "title", "role", "quote", "evidence", "next_step"} <= direct[0].keys()


START = (
    "a:7{0}:7{0} [{0}] NCCL INFO ncclCommInitRank comm 0x5a rank {0} nranks 3 cudaDev {0} "
    "nvmlDev {0} busId 9b000 commId 0xab - Init {1}"
)
HEALTHY = {
    "a refused request": [*boot(), *work(10, 30), *BARE, answered(31, "400 Bad Request")],
    "an optional import": [
        boot()[0],
        at(1, "Ignore import error when loading x"),
        *BARE,
        at(2, "Load"),
    ],
    "a rejected kernel choice": [*boot(), *work(10, 30), "OutOfMemoryError: out of resource: x"],
    "health checks in a pause": [
        *boot(),
        *work(10, 30),
        at(400, 'INFO:     192.0.2.7:5000 - "POST /pause_generation HTTP/1.1" 200 OK'),
        *map(unhealthy, (430, 460, 490)),
    ],
    "one torn end of a set-up": [
        *(START.format(rank, "START") for rank in range(3)),
        START.format(0, "COMPLETE"),
    ],
    "a set-up that work follows": [*boot(), START.format(0, "START"), *work(10, 30)],
}


@pytest.mark.parametrize("name", HEALTHY)
def test_noise_at_the_end_of_a_log_is_no_incident(found, name):
    assert found(HEALTHY[name]) == []


def test_a_set_up_that_never_completes_is_found(found):
    starts = [START.format(rank, "START") for rank in (0, 2)]
    assert found([boot()[0], *starts]) == [("nccl-set-up", starts[0])]
    assert "These logs show no start for rank 1." in found.all[0].details


def test_an_aborted_communicator_is_an_echo(found):
    victim = raised(31, "DistBackendError: NCCL communicator was aborted on rank 0.")
    cause = raised(31, "KeyError: 3", rank="TP1")
    assert found([*boot(), *work(10, 30), *victim, *cause]) == [("X1", cause[0])]


def test_a_handled_exception_is_not_the_cause_of_a_later_hang(found):
    handled = raised(31, "ValueError: x", header="Failed to compile the grammar:")
    hang = [timed_out(400, "TP0"), timed_out(400, "TP1")]
    assert found([*boot(), *work(10, 30), *handled, *work(35, 35), *hang]) == [("hang", hang[0])]
    assert "suspect" not in found.all[0].title


def test_hangs_with_different_suspects_are_told_apart(found):
    first = [*boot(), *work(10, 30), timed_out(400, "TP0")]
    lines = [*first, *boot(500), *work(510, 530), timed_out(900, "TP1")]
    found([line.replace("tp_size=2", "tp_size=2, nnodes=1") for line in lines])
    assert [one.title.partition("suspect ")[2] for one in found.all] == ["rank 1", "rank 0"]


def test_hangs_with_no_boot_between_them_come_in_order(found):
    lines = []
    for hour, silent in enumerate((2, 1, 0)):
        fired = [timed_out(3600 * hour + 400, f"TP{rank}") for rank in range(4) if rank != silent]
        lines += [*work(3600 * hour, 3600 * hour + 30), *fired]
    found([at(0, "server_args=ServerArgs(model_path='m', tp_size=4, nnodes=1)"), *lines])
    assert [one.title[-1] for one in found.all] == ["2", "1", "0"]


def test_crashes_with_no_boot_between_them_come_in_order(found):
    errors = ("KeyError: 1", "OSError: full", "TypeError: x")
    crashes = [raised(300 * n + 31, error) for n, error in enumerate(errors)]
    lines = [line for n in range(3) for line in (*work(300 * n, 300 * n + 30), *crashes[n])]
    assert found(lines) == [("X1", crash[0]) for crash in crashes]


def vllm(second, *messages, process="EngineCore pid=7"):
    head = f"({process}) ERROR 01-02 03:{second // 60:02}:{second % 60:02} [a.py:7]"
    return [f"{head} {message}" for message in messages]


def stats(second, rate=90):
    words = f"Avg generation throughput: {rate}.0 tokens/s, Running: 2 reqs, Waiting: 0 reqs"
    return vllm(second, f"Avg prompt throughput: 0.0 tokens/s, {words}", process="APIServer pid=1")


FATAL = "EngineCore encountered a fatal error."


@pytest.mark.parametrize(
    "header",
    [
        "Error executing method 'step'. This might cause deadlock in distributed execution.",
        "Exception in worker VllmWorkerProcess while processing method step.",
        "Engine background task failed",
    ],
)
def test_a_workers_exception_is_a_cause(found, header):
    lines = vllm(5, header, *BARE)
    assert found([*stats(0), *lines]) == [("X1", lines[0])]


@pytest.mark.parametrize("error", ["RuntimeError: Executor failed.", "OSError: closed"])
def test_what_a_parent_raises_on_its_workers_death_is_no_cause(found, error):
    died = vllm(5, "Worker proc VllmWorker-1 died unexpectedly, shutting down executor.")
    assert found([*stats(0), *died, *vllm(6, FATAL, *BARE[:2], error)]) == [("X3-child", died[0])]


def test_the_engines_own_timeout_is_not_called_unreported(found):
    timeout = vllm(305, FATAL, *BARE[:2], "TimeoutError: RPC call to step timed out.")
    assert len(found([*stats(0), *timeout])) == 1
    assert "no watchdog" not in found.all[0].title


def test_an_optional_import_is_not_why_a_worker_died(found):
    noise = vllm(4, "Failed to import a kernel library. Error: No module named 'fast'")
    died = vllm(5, "Worker proc VllmWorker-1 died unexpectedly, shutting down executor.")
    assert found([*noise, *died]) == [("X3-child", died[0])]


def test_a_stall_quotes_its_stats_line(found):
    stuck = [line for second in range(10, 60, 10) for line in stats(second, 0)]
    assert found([*stats(0), *stuck]) == [("H6", stuck[0])]
    assert found.all[0].quote == stuck[0]


def test_a_paste_that_begins_inside_its_traceback(found):
    assert found([BARE[1], "    step()", BARE[2]]) == [("exception", BARE[2])]


def test_a_dead_ray_worker_is_no_cause_unless_ray_says_why(found):
    died = "(raylet) A worker died or was killed while executing a task. Maybe the OOM killer."
    lost = raised(31, "ray.exceptions.ActorDiedError: The actor died unexpectedly.")
    assert found([*boot(), *work(10, 30), died, *lost]) == [("X3-child", died)]
    why = raised(
        31, "ray.exceptions.OutOfMemoryError: Killed due to the node running low on memory"
    )
    assert found([*boot(), *work(10, 30), *why]) == [("host-out-of-memory", why[0])]


def test_a_warning_above_the_last_traceback_does_not_excuse_it(found):
    lines = [boot()[0], at(1, "Ignore import error when loading x"), *BARE]
    assert [signature for signature, _ in found(lines)] == ["exception"]


def test_a_client_that_left_is_not_the_cause_of_a_stall(found):
    left = at(31, "ERROR:    ASGI callable returned without completing response.")
    checks = [unhealthy(60), unhealthy(90)]
    assert found([*boot(), *work(10, 30), left, *checks]) == [("X3-health", checks[0])]


def test_a_timeout_long_into_a_shutdown_is_no_incident_as_it_is_no_hang(found):
    stop = at(31, "SIGTERM received. signum=None frame=None.")
    assert found([*boot(), *work(10, 30), stop, timed_out(600, "TP0"), timed_out(600, "TP1")]) == []


def test_a_timeout_soon_after_a_request_to_stop_is_a_hang(found):
    stop, fired = at(300, "SIGTERM received. signum=None frame=None."), timed_out(400, "TP0")
    lines = [*boot(), *work(10, 30), stop, fired, timed_out(400, "TP1")]
    assert found(lines) == [("hang", fired)]


@pytest.mark.parametrize(
    ("ending", "crashed_at"),
    [
        ([*raised(31, GLOO), *raised(31, "KeyboardInterrupt", "", ""), sigquit(31)], None),
        ([*raised(31, "KeyError: 1"), *work(300, 330)], 8),
    ],
)
def test_checks_and_diagnose_agree_on_what_is_a_crash(
    tmp_path, found, ingested, ending, crashed_at
):
    assert len(found([*boot(), *work(10, 30), *ending])) == bool(crashed_at)
    store = open_snapshot(ingested(tmp_path / "node0.log").path)
    died = crash(store, catalog(store).each()[0])
    assert (died and died.line_no) == crashed_at


def test_a_measured_finding_is_the_first_fault_of_what_it_explains(found):
    stuck = built_in()["transfers-stuck"].samples[0].splitlines()
    timeouts = built_in()["transfers-timed-out"].samples[0]
    assert found([*stuck, timeouts]) == [("P3", stuck[0])]
    assert [echo.reason for echo in found.all[0].echoes] == ["transfers-timed-out"]


def test_a_measured_finding_comes_before_a_later_logged_one(found):
    graphs = at(1, "Capture cuda graph bs [1, 2, 4, 8]")
    eager = [line.replace("True", "False") for line in work(10, 60)]
    nan = at(40, "NaN detected in logits; values were sanitized before sampling.", "TP0")
    lines = [boot()[0], graphs, boot()[1], *eager[:6], nan, *eager[6:]]
    assert found(lines) == [("G3", eager[0]), ("C4", nan)]


def test_a_wait_for_ray_explains_a_start_up_that_never_ends(tmp_path, cli):
    wait = (
        "INFO 01-02 03:{}:05 [ray_utils.py:7] Waiting for creating a placement group of specs for"
    )
    (tmp_path / "s.log").write_text(
        "INFO 01-02 03:04:05 [utils.py:7] non-default args: {'tensor_parallel_size': 4}\n"
        f"{wait.format('05')} 60 seconds.\n{wait.format('09')} 300 seconds.\n"
        "*** SIGTERM received at time=7 on cpu 8 ***\n"
    )
    first, echo = cli("diagnose", "s.log", "--format", "json").json
    assert (first["reason"], echo["reason"]) == ("ray-placement-pending", "never-ready")
    assert "--tensor-parallel-size from 4" in first["next_step"]


def test_a_traceback_that_is_cut_off_does_not_outrank_a_known_error(tmp_path, cli):
    (tmp_path / "s.log").write_text(
        "ValueError: TP rank 0 is ready, but there are other ranks that didn't finish loading.\n\n"
        "[2026-01-02 03:04:05 TP1] Scheduler hit an exception: Traceback (most recent call last):\n"
        '  File "/app/scheduler.py", line 7, in run\n'
    )
    found = cli("diagnose", "s.log", "--format", "json").json
    assert found[0]["reason"] == "ranks-still-loading"
