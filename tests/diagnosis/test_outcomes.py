"""How a run ended: its outcome, its first fault, and what `verify` makes of it. All logs are synthetic."""

import pytest

import logscope
from tests.diagnosis.logs import BARE, GLOO, answered, at, boot, raised, sigquit, timed_out, work

ARGS = boot()[0]
LOADING = [ARGS, at(5, "Init torch distributed ends.", "TP0"), at(20, "Load weight begin.", "TP0")]
EXITED = (
    "resource_tracker.py:254: UserWarning: resource_tracker: There appear to be 2 leaked objects"
)
STOP = at(95, "SIGTERM received. signum=None frame=None.")
PLUGIN = [at(1, "Failed to load plugin extras"), *BARE]
STEPS = [at(2, "Chose a backend"), at(3, "Read the tokenizer"), at(4, "Sized the cache")]
CLIENT = [BARE[0], '  File "/app/client.py", line 3, in main', "KeyError: 'choices'"]
WAIT = "INFO 01-02 03:0{}:00 [shm.py:5] No available shared memory broadcast block found in 60 seconds."
OOM = "torch.OutOfMemoryError: CUDA out of memory."
KILLED = "run.sh: line 3:    41 Killed                  python3 serve.py"


def busy(first, last, size=32, queued=0):
    lines = (line.replace("#running-req: 4", f"#running-req: {size}") for line in work(first, last))
    return [line.replace("#queue-req: 0", f"#queue-req: {queued}") for line in lines]


def scrapes(first, last):
    line = 'INFO:     192.0.2.7:5000 - "GET /metrics HTTP/1.1" 200 OK'
    return [at(second, line) for second in range(first, last, 60)]


def waits(minutes):
    return [at(60 * minute, "Waiting for the engine to start.") for minute in range(1, minutes)]


def refusals(first, number, status="400 Bad Request"):
    return [answered(first + offset, status) for offset in range(number)]


ERRORS = refusals(31, 12, "500 Internal Server Error")
# Each run's files, its outcome, and the reason; None stands for any signature.
RUNS = {
    "stopped": ([*boot(), *work(10, 90), STOP], "ok", "stopped"),
    "serving": ([*boot(), *work(10, 90)], "ok", "still-serving"),
    "ends-under-load": ([*boot(), *busy(10, 90, queued=5)], "ok", "still-serving"),
    "batch-job": ([*LOADING, at(200, "Processed prompts: 100%"), EXITED], "ok", "stopped"),
    "ends-while-loading": (LOADING, "unknown", "still-loading"),
    "slow-load": ([*LOADING, *waits(20)], "unknown", "still-loading"),
    "stopped-at-once": ([*LOADING, EXITED], "unknown", "stopped-while-loading"),
    "ctrl-c-while-loading": (
        [*LOADING, at(150, "Load weight end."), "KeyboardInterrupt", EXITED],
        "unknown",
        "stopped-while-loading",
    ),
    "killed-while-loading": (
        [*LOADING, at(100, "Load weight end."), EXITED],
        "never-ready",
        "never-ready",
    ),
    "stuck-in-start-up": ([*LOADING[:2], *waits(20)], "never-ready", "never-ready"),
    "restarted-while-loading": (
        [*LOADING, *boot(400), *work(410, 440)],
        "never-ready",
        "never-ready",
    ),
    "error-in-start-up": ([*LOADING, *raised(30, "KeyError: 1"), sigquit(30)], "never-ready", None),
    "crashed": ([*boot(), *work(10, 30), *raised(31, "KeyError: 1")], "crashed", None),
    "peer-killed": (
        [*boot(), *work(10, 30), *raised(31, GLOO), sigquit(31)],
        "crashed",
        "lost-peer",
    ),
    "hung": (
        [*boot(), *work(10, 30), timed_out(400, "TP0"), timed_out(400, "TP1")],
        "hung",
        "hang",
    ),
    "refuses-all": ([*boot(), *refusals(20, 5)], "failing-requests", "every-request-failed"),
    "fails-all-after-work": (
        [*boot(), *work(10, 30), *refusals(40, 12, "500 Internal Server Error")],
        "failing-requests",
        "every-request-failed",
    ),
    "a-client-is-refused": ([*boot(), *work(10, 30), *refusals(40, 12)], "ok", "still-serving"),
    "errors-then-success": (
        [*boot(), *refusals(20, 12, "500 Internal Server Error"), answered(40, "200 OK")],
        "ok",
        "still-serving",
    ),
    "silent-until-restart": (
        [*boot(), *busy(10, 30, queued=5), *boot(700), *work(710, 740)],
        "unknown",
        "possible-stall",
    ),
    "only-scrapes-follow": (
        [*boot(), *busy(10, 30), *scrapes(40, 900)],
        "unknown",
        "sudden-silence",
    ),
    "load-ended": (
        [*boot(), *busy(10, 30), *busy(35, 35, size=2), *scrapes(40, 900)],
        "ok",
        "still-serving",
    ),
    "fails-many-while-working": (
        [*boot(), *work(10, 30), *ERRORS, answered(50, "200 OK"), *work(60, 90)],
        "failing-requests",
        "many-requests-failed",
    ),
    "fails-few-while-working": (
        [*boot(), *work(10, 30), *ERRORS, *[answered(50, "200 OK")] * 300, *work(60, 90)],
        "ok",
        "still-serving",
    ),
    "refuses-while-draining": (
        [*boot(), *work(10, 90), STOP, *refusals(96, 12, "503 Service Unavailable")],
        "ok",
        "stopped",
    ),
    "restarted-at-a-full-batch": (
        [*boot(), *busy(10, 30), *boot(60), *work(70, 90)],
        "unknown",
        "sudden-restart",
    ),
    "relaunch-refused": (
        [*boot(), *work(10, 90), STOP, "launch_server.py: error: unrecognized arguments: --x"],
        "crashed",
        None,
    ),
    "killed-as-a-job": ([*boot(), *work(10, 30), "[1]+  Killed     ./serve"], "crashed", "killed"),
    "container-died": ([*boot(), *work(10, 30), "llm-1 exited with code 139"], "crashed", None),
    "aborted-for-memory": (
        [*boot(), *work(10, 30), "terminate called after throwing an instance of 'std::bad_alloc'"],
        "crashed",
        "host-allocation-failed",
    ),
    "error-on-stderr": (
        {"job.out": [*boot(), *work(10, 30)], "job.err": [*BARE[:2], "KeyError: 1"]},
        "crashed",
        None,
    ),
    "fault-in-a-readme": (
        {"server.log": [*boot(), *work(10, 30)], "README.md": ["It was:", *BARE[:2], OOM]},
        "unknown",
        "fault-in-a-note",
    ),
    "plugin-error": ([ARGS, *PLUGIN, *STEPS], "unknown", "still-loading"),
    "plugin-then-fatal": ([ARGS, *PLUGIN, *STEPS, *BARE[:2], "OSError: full"], "never-ready", None),
    "wait-then-fatal": (
        [
            ARGS,
            WAIT.format(1),
            WAIT.format(2),
            *STEPS,
            *raised(170, OOM),
            *map(WAIT.format, (3, 4)),
        ],
        "never-ready",
        None,
    ),
    "killed-child": (
        [*LOADING, at(30, "Rank 0 scheduler is dead."), at(31, "Exit code: -9")],
        "never-ready",
        "killed",
    ),
    "quiet-server": (
        ["+ python -m sglang.launch_server --model-path m", sigquit(5)],
        "crashed",
        "server-gave-up",
    ),
    "own-pkill": ([*boot(), *work(10, 30), "+ pkill -f serve.py", KILLED], "ok", "still-serving"),
    "killed": ([*boot(), *work(10, 30), "+ kill -0 41", KILLED], "crashed", "killed"),
    "client-failed": (
        {"server.log": [*boot(), *work(10, 30)], "client.log": CLIENT},
        "ok",
        "still-serving",
    ),
    "only-a-client": (
        {"client.log": [BARE[0], CLIENT[1], "openai.APIConnectionError: no"]},
        "unknown",
        "no-server-log",
    ),
    "a-question": (
        [
            *boot(),
            *work(10, 30),
            "Since today our job dies with some UCX  ERROR or other, any ideas?",
            sigquit(32),
        ],
        "crashed",
        "server-gave-up",
    ),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("outcomes")
    for day, (name, (files, _, _)) in enumerate(RUNS.items()):
        folder = root / "logs" / name
        folder.mkdir(parents=True)
        (folder / "run.toml").write_text(f'name = "{name}"\n')
        for file, lines in (files if isinstance(files, dict) else {"server.log": files}).items():
            text = "\n".join(lines).replace("2026-01-02", f"{2026 + day}-01-02")
            (folder / file).write_text(f"{text}\n")
    logscope.ingest(root / "logs", root / "store")
    return logscope.open(root / "store")


@pytest.fixture(scope="module")
def outcomes(store):
    return {
        run: rest for run, *rest in store.runs().select("run", "outcome", "outcome_reason").rows()
    }


@pytest.fixture(scope="module")
def findings(store):
    top = [row for row in store.diagnose().to_dicts() if not row["echo_of"]]
    return {name: [row for row in top if row["run"] == name] for name in RUNS}


@pytest.mark.parametrize("name", RUNS)
def test_the_outcome_and_the_diagnosis_agree(outcomes, findings, name):
    _, outcome, reason = RUNS[name]
    assert outcomes[name] == [outcome, reason or findings[name][0]["reason"]]
    incidents = [one for one in findings[name] if one["role"] not in ("note", "gap")]
    assert bool(incidents) == (outcome not in ("ok", "unknown") or reason == "fault-in-a-note")


def test_sql_has_the_same_outcomes(store, outcomes):
    rows = store.sql("FROM runs").select("run", "outcome", "outcome_reason").rows()
    assert {run: rest for run, *rest in rows} == outcomes


@pytest.mark.parametrize(
    ("name", "quote"),
    [
        ("plugin-then-fatal", "OSError: full"),
        ("wait-then-fatal", OOM),
        ("killed-while-loading", at(100, "Load weight end.")[-16:]),
        ("stuck-in-start-up", "Init torch distributed ends."),
    ],
)
def test_the_first_fault_is_quoted(findings, name, quote):
    assert findings[name][0]["quote"].endswith(quote)


def test_the_only_silent_peer_is_named(findings):
    assert findings["peer-killed"][0]["title"].startswith("Rank 1 ")


def test_no_incident_is_said_only_where_that_is_known(store, cli):
    def says_so(run):
        return "no incident" in cli("diagnose", "--run", run, "--store", store.path).out

    assert [says_so(run) for run in ("stopped", "ends-under-load", "slow-load")] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(("run", "code"), [("crashed", 1), ("stopped", 0), ("ends-under-load", 0)])
def test_the_exit_code_tells_an_incident_on_request(store, cli, run, code):
    words = ("diagnose", "--run", run, "--store", store.path)
    assert (cli(*words).code, cli(*words, "--exit-code").code) == (0, code)


@pytest.mark.parametrize(
    ("run", "verdict"), [("stopped", "PASS"), ("slow-load", "INCONCLUSIVE"), ("hung", "FAIL")]
)
def test_server_healthy_follows_the_outcome(store, outcomes, run, verdict):
    [found] = store.verify("server-healthy", run=run)
    assert (found.verdict, found.reason) == (verdict, outcomes[run][0])


def test_a_bare_verify_ends_with_a_crash_and_quotes_it(store):
    last = store.verify(run="crashed")[-1]
    assert (last.check, last.verdict) == ("server-healthy", "FAIL")
    assert any("KeyError: 1" in detail for detail in last.details)


def test_a_bare_verify_takes_an_inconclusive_only_with_a_sign_of_trouble(store, outcomes):
    loading = next(run for run, outcome in outcomes.items() if outcome[1] == "still-loading")
    assert "server-healthy" not in [one.check for one in store.verify(run=loading)]
    last = store.verify(run="only-scrapes-follow")[-1]
    assert (last.check, last.verdict) == ("server-healthy", "INCONCLUSIVE")


@pytest.mark.parametrize(
    ("gates", "last"), [("", "server-healthy"), ('skip = ["server-healthy"]', "graph-register-off")]
)
def test_it_joins_the_checks_of_a_gate_file_unless_skipped(store, cli, tmp_path, gates, last):
    (tmp_path / "logscope.toml").write_text(f'checks = ["graph-register-off"]\n{gates}\n')
    result = cli("verify", "--run", "crashed", "--store", store.path, "--format", "json")
    assert (result.json[-1]["check"], result.code) == (last, 3 if gates else 1)


def test_a_check_named_alone_keeps_its_verdict_and_mentions_the_crash(store):
    [found] = store.verify("graph-register-off", run="crashed")
    assert found.verdict == "INCONCLUSIVE"
    assert "crashed" in found.details[0]


@pytest.mark.parametrize("run", ["silent-until-restart", "only-scrapes-follow"])
def test_a_silent_stall_withholds_no_hang(store, run):
    [found] = store.verify("no-hang", run=run, min_soak=0, target_mtbf=0)
    assert found.reason == "possible-stall"


def test_a_fingerprint_ignores_rank_numbers_and_paths_but_not_the_error(tmp_path):
    errors = {
        "a": ("TP0", "LookupError: no block 17 in /tmp/pool-a/x on host alpha"),
        "b": ("TP1", "LookupError: no block 905 in /var/pools/y on host beta"),
        "c": ("TP0", "LookupError: no page 17"),
    }
    prints = {}
    for name, (rank, error) in errors.items():
        (tmp_path / f"{name}.log").write_text("\n".join([*boot(), *raised(31, error, rank=rank)]))
        first = logscope.diagnose(tmp_path / f"{name}.log").row(0, named=True)
        assert f"{first['time']:%H:%M:%S}" == "03:00:31"
        prints[name] = first["fingerprint"]
    assert prints["a"] == prints["b"] != prints["c"]
