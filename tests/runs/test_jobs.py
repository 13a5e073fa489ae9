from datetime import date

import pytest

import logscope
from logscope.runs.catalog import catalog
from logscope.runs.defaults import earlier_arms
from logscope.runs.jobs import earlier_runs, job_of, jobs, label_of
from logscope.runs.stamps import stamps_in
from logscope.store.snapshot import open_snapshot

# Each list is one job, oldest first. The folders are written newest first.
SERIES = {
    "online": ["v0.9.1-rocm630-20260308_online", "v0.10.0.post1-rocm700-20260309_online"],
    "soak": ["soak/2026-03-08", "soak/2026-03-09", "soak/2026-03-10"],
    "smoke": ["smoke/2026-03-09", "smoke/2026-03-11"],
    "chat": ["28.02.2026/chat", "01.03.2026/chat", "02.03.2026/chat"],
    "batch": ["2026/03/08/batch", "2026/03/09/batch"],
    "moe-tp4": ["moe-tp4-Feb-27-2026-9f3ab21", "moe-tp4-Mar-1-2026-1234567"],
    "moe-tp8": ["moe-tp8-Feb-27-2026-9f3ab21", "moe-tp8-Mar-1-2026-1234567"],
    "perf": ["build-99-perf", "build-100-perf"],
    "moe": ["moe/2026.01.05-build17", "moe/2026.01.06-build18"],
    "dense": ["dense/2026.01.05-build17", "dense/2026.01.07-build19"],
    "run-tools": ["run-8841/tools", "run-8878/tools", "run-8915/tools"],
    "eval": ["998_eval", "999_eval", "1000_eval"],
    "conc-16": ["conc-16"],
    "conc-32": ["conc-32"],
    "conc-64": ["conc-64"],
    "by hand": ["first-try-2026-03-01", "again-2026-03-02"],
    "swap (llama tp2)": ["swap-20260301", "swap-20260302"],
    "swap (qwen tp2)": ["swap-20260303", "swap-20260304"],
}  # fmt: skip


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("jobs")
    for job, folders in SERIES.items():
        for folder in reversed(folders):
            (root / "in" / folder).mkdir(parents=True)
            stated = 'job = "by hand"' if job == "by hand" else ""
            (root / "in" / folder / "run.toml").write_text(f"# {folder}\n{stated}\n")
    for day, model in ((1, "llama"), (3, "qwen")):
        (root / "in" / f"swap-2026030{day}" / "server.log").write_text(
            f"[2026-03-0{day} 09:00:00] server_args=ServerArgs(model_path='{model}', tp_size=2)\n"
        )
    logscope.ingest(root / "in", root / "store")
    return open_snapshot(root / "store")


def test_runs_form_jobs_in_the_order_of_their_stamps(store):
    found = {
        job.name.replace("sglang ", ""): [label_of(store, run.run) for run in job.runs]
        for job in jobs(store)
    }
    assert found == SERIES


def test_only_earlier_runs_of_a_job_can_be_its_baseline(store):
    first, second, _ = job_of(store, "999_eval").runs
    found = earlier_arms(store, catalog(store).arm(second.run), ["log", *first.kinds])
    assert "1000_eval" not in map(str, found)
    assert earlier_runs(store, catalog(store).arm(second.run)) == (first,)


@pytest.mark.parametrize(
    "stamp",
    ["20260314", "2026-03-14", "2026_3_14", "14.03.2026", "03-14-2026", "14Mar2026", "March 14, 2026",
     "2026-03-14T01-30-00Z", "20260314_013000", "202603140130", "Sat-14-mar-2026", "2026-Mar-14"],
)  # fmt: skip
def test_a_date_is_read_in_any_spelling(stamp):
    found = stamps_in(f"mi30x_{stamp}_fp8")
    assert (found.masked, found.dates) == ("mi30x_\0_fp8", ((date(2026, 3, 14),),))


def test_the_size_and_release_of_a_model_are_no_stamps():
    assert stamps_in("Llama-3.1-70B_DeepSeek-V3-0324").masked == "Llama-3.1-70B_DeepSeek-V3-0324"
    assert stamps_in("v0.5.5.post3-rocm700").versions == {"": "0.5.5.post3", "rocm": "700"}
