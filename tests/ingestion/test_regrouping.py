"""A commit regroups only what it affects, and stores what grouping everything would.

All logs here are synthetic.
"""

import copy
import random
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import islice
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import logscope
from logscope.ingestion import affected, grouping_output, regroup
from logscope.ingestion.grouping_input import read_records
from logscope.ingestion.removal import remove
from logscope.runs.grouping import group
from logscope.runs.grouping.dependencies import HOLDS, SAMPLED, SEEKS, Dependency, on_folders
from logscope.runs.grouping.records import GroupingInput, UserOverride
from logscope.sequences import grouped
from logscope.store.dimensions import BOOTS, CHOICES, CONFIGS, RUNS, SOURCES, SPANS
from logscope.store.folder import LocalFolder
from logscope.store.grouping_index import DEPENDENCIES, RUN_CLAIMS, SOURCE_RUNS
from logscope.store.manifest import read_manifest
from logscope.store.transaction import Transaction, write
from tests.analyses import test_requests as requests
from tests.tracing import Program
from tools.samples.sglang import ServerLog

FOLDERS = ("a", "b", "a/x", "b/x", "a/x/y", "c/node0", "c/node1", "n/20260301", "n/20260302")
NAMES = ("server.log", "server.log.1", "before.log", "after.log", "before.env")
RELATED = (
    ("prefill.log", "decode.log"),
    ("node0.log", "node1.log"),
    ("start.log", "excerpt.log"),
    ("expired.log", "failed.log"),
    ("a.log",),
    ("server.log", "rank1.log"),
    ("server.log", "notes.txt", "client.log"),
    ("server.log", "run.toml", "restarts.log"),
    ("server.log", "server.env", "trials.csv"),
    ("rank0.json", "rank1.json", "rank2.json", "summary.log"),
)
RUN_NAMES = ("x", "server", "chosen", "old")


def server(hours, **arguments):
    return ServerLog(requests.START + timedelta(hours=hours), hours, **arguments)


def scene(hours):
    """Files that can come to depend on each other, and seldom on those of another hour."""
    nodes = {"nnodes": 2, "dist_init_addr": "192.0.2.1:5000"}
    ids, second = requests.uuids(hours), 3600 * hours
    return {
        "server.log": server(hours).boot().decode([8] * 3).text,
        "plain.log": server(hours + 0.5).boot().decode([4] * 3).text,
        "restarts.log": server(hours).boot().decode([8]).boot(tp_size=4).decode([8]).text,
        "start.log": server(hours + 0.2).boot().text,
        "excerpt.log": server(hours + 0.21).decode([8] * 3).text,
        "rank1.log": server(hours).wait(40).decode([8] * 3, rank="TP1").text,
        "prefill.log": server(hours, disaggregation_mode="prefill").boot().prefill().text,
        "decode.log": server(hours, disaggregation_mode="decode").boot().decode([8]).text,
        "node0.log": server(hours, **nodes).boot().decode([8]).text,
        "node1.log": server(hours, **nodes, node_rank=1).boot().text,
        "expired.log": requests.vllm_log(requests.EXPIRED, ids[:6], second),
        "failed.log": requests.vllm_log(requests.FAILED, ids[:6], second),
        "notes.txt": f"Nothing to see at {hours}.\n",
        "after.log": f"bash: line {hours}: python: command not found\n",
        "client.log": f"Accuracy: 0.9{hours}\nInvalid: 0.000\nLatency: 60.000 s\n",
        "server.env": f"SGLANG_SLOT={hours}\nNCCL_DEBUG=INFO\n",
        "summary.log": f"Docker image: example/sglang:v0.5.{hours}\nHostname: gpu-node-1\n",
        "named/run.toml": f'name = "{RUN_NAMES[hours % 4]}"\n',
        "plain/run.toml": f"[config]\nSLOT = {hours}\n",
    }


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    """A store whose sources the tests rearrange, since parsing would cost more than grouping."""
    root = tmp_path_factory.mktemp("regrouping")
    files = {f"{hours}/{n}": text for hours in range(0, 12, 3) for n, text in scene(hours).items()}
    files |= {name: text for name, text in requests.FILES.items() if name.startswith("fleet/")}
    files["trials.csv"] = "run,corrupt,total\nx,3,100\nchosen,0,100\n"
    for name, text in files.items():
        (root / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "logs" / name).write_text(text)
    for rank in range(3):
        Program().kernel().kineto(root / f"logs/rank{rank}.json", rank)
    logscope.ingest(root / "logs", root / "store")
    return root / "store"


@pytest.fixture
def regrouped(monkeypatch):
    """Makes small stores behave as large ones, and lists the sources that each commit replaces."""
    monkeypatch.setattr(grouping_output, "FEW_SOURCES", -1)
    monkeypatch.setattr(regroup, "_MOST_SHARE", 9)
    monkeypatch.setattr(affected, "SAMPLE", 3)
    monkeypatch.setattr(grouping_output, "_CONFIG_FILE_ROWS", 200)
    replaced = []

    def store_grouping(transaction, new):
        replaced.append(new.replaced)
        grouping_output.store_grouping(transaction, new)

    monkeypatch.setattr(regroup, "store_grouping", store_grouping)
    return replaced


def opened(store):
    folder = LocalFolder(store)
    return Transaction(folder, read_manifest(folder))


def assert_as_if_all_were_regrouped(transaction):
    whole = copy.copy(transaction)
    whole.manifest = copy.deepcopy(transaction.manifest)
    del whole.manifest.tables[DEPENDENCIES.name]
    sources, overrides = regroup.read_sources(whole), regroup.read_overrides(whole)
    grouping_output.store_grouping(whole, regroup.regroup(whole, sources, overrides, set()))
    for table in (RUNS, BOOTS, RUN_CLAIMS, SPANS, CONFIGS, SOURCE_RUNS):
        found, expected = (one.read(table) for one in (transaction, whole))
        order = [c.name for c in table.columns if c.type in ("int32", "int64", "text")]
        if table not in (RUNS, BOOTS):
            found, expected = found.sort(order), expected.sort(order)
        assert_frame_equal(found, expected)


def arrangements(pool, seed):
    """Add, move, name, retire and drop sources at random. Yield them, with the one that changed."""
    draw = random.Random(seed)
    below = draw.sample(FOLDERS, draw.choice([1, 3, 9]))
    folders = ["/0", *(f"/{top}/{one}" for top in range(draw.choice([1, 2, 4])) for one in below)]
    folders += ["<upload-1>", "<upload-2>", ""] * (seed % 5 == 4)
    names = {*RELATED[seed % len(RELATED)], *draw.sample(sorted({one.name for one in pool}), 2)}
    present, overrides = {}, []
    while source := draw.choice([one for one in pool if one.name in names]):
        at, chance = source.source_id, draw.random()
        if at not in present or chance < 0.3:
            name = draw.choice([source.name] * 3 + [f"{at}.log", draw.choice(NAMES)])
            path = f"{draw.choice(folders)}/{source.name if source.kind == 'settings' else name}"
            present[at] = replace(source, path=path, root=draw.choice(["/", "/", None]))
        elif chance < 0.45:
            overrides.append(UserOverride(at, draw.choice([0, 5]), None, draw.choice(RUN_NAMES)))
        elif chance < 0.7 and source.kind == "settings":
            until = draw.choice([None, requests.at(5 * 3600)])
            present[at] = replace(present[at], current=False, last_ts=until)
        else:
            del present[at]
            overrides = [override for override in overrides if override.source_id != at]
        yield [present[at] for at in sorted(present)], overrides, at


@pytest.mark.parametrize("seed", [0, 7, 14])
def test_any_arrangement_is_stored_as_if_all_were_regrouped(parsed, regrouped, seed):
    transaction = opened(parsed)
    del transaction.manifest.tables[DEPENDENCIES.name]
    for sources, overrides, _ in islice(
        arrangements(regroup.read_sources(transaction), seed), 12, 22
    ):
        grouping = regroup.regroup(transaction, sources, overrides, set())
        transaction.replace(SOURCES, list(map(vars, sources)))
        transaction.replace(CHOICES, [override._asdict() for override in overrides])
        regroup.store_grouping(transaction, grouping)
        assert_as_if_all_were_regrouped(transaction)
    assert any(replaced and len(replaced) < len(sources) for replaced in regrouped)


def plain_closure(stored, fresh, outdated, start, sample):
    """What `affected.closure` computes, one source at a time."""
    current = grouped([r for r in stored if r.source_id not in outdated] + fresh, lambda r: r.key)
    known, found, waiting = grouped(stored + fresh, lambda r: r.source_id), set(start), list(start)
    while waiting:
        for own in known.get(waiting.pop(), []):
            alike = current.get(own.key, [])
            met = {
                other.source_id
                for other in alike
                if any(a.use & SEEKS and b.use & HOLDS for a, b in ((own, other), (other, own)))
                and own.first_s <= other.last_s
                and other.first_s <= own.last_s
            }
            if own.use & SAMPLED:
                met.update(sorted({r.source_id for r in alike if r.use & SAMPLED})[-sample:])
            waiting += met - found
            found |= met
    return found


IDS = st.integers(1, 12)
DEPENDENCY_ROWS = st.lists(
    st.builds(
        lambda source, use, key, first, length: Dependency(source, use, key, first, first + length),
        IDS,
        st.sampled_from([HOLDS, SEEKS, HOLDS | SEEKS, HOLDS | SAMPLED]),
        *(st.integers(0, most) for most in (3, 9, 4)),
    ),
    min_size=6,
    max_size=30,
)


@given(DEPENDENCY_ROWS, DEPENDENCY_ROWS, st.sets(IDS, min_size=1, max_size=2))
def test_the_closure_is_that_of_following_each_key(stored, fresh, changed):
    fresh = [row for row in fresh if row.source_id in changed]
    with mock.patch.object(affected, "SAMPLE", 1):
        found = affected.closure(regroup._frame(stored), regroup._frame(fresh), changed, changed)
    assert found == plain_closure(stored, fresh, changed, changed, 1)


def outline(draft):
    """Each run's claim and sections, by its first source."""
    found = set()
    for run, claim in zip(draft.runs, draft.claims, strict=True):
        members = [*(boot.sections for boot in run.boots), run.others, run.config_files]
        places = [[(one.source_id, one.first_line) for one in own] for own in members]
        found.add((claim.first_source, repr((claim, run.reason, run.base_folder, places))))
    return found


@pytest.mark.parametrize("seed", range(3 * len(RELATED)))
def test_the_dependencies_miss_nothing_that_grouping_looks_at(parsed, seed):
    """This stays in memory and samples one holder, so that a missing key has nowhere to hide."""
    pool = regroup.read_sources(transaction := opened(parsed))
    records = read_records(transaction.facts(), pool, [])

    def draft(sources, overrides):
        ids = {source.source_id for source in sources}
        rows = ([row for row in own if row.source_id in ids] for own in (overrides, *records[2:]))
        return group(GroupingInput(sources, *rows))

    stored, runs = [], set()
    for sources, overrides, changed in islice(arrangements(pool, seed), 30):
        fresh = on_folders(source for source in sources if source.source_id == changed)
        found, wider = None, plain_closure(stored, fresh, {changed}, {changed}, 1)
        while found != wider:
            found = wider
            part = draft([source for source in sources if source.source_id in found], overrides)
            wider = plain_closure(stored, part.dependencies, found, found, 1)
        stored = [row for row in stored if row.source_id not in found] + part.dependencies
        runs = {run for run in runs if run[0] not in found} | outline(part)
        assert runs == outline(draft(sources, overrides))


def test_adding_growing_editing_and_removing_group_as_the_whole_store_would(tmp_path, regrouped):
    logs, store = tmp_path / "logs", tmp_path / "store"
    servers = {logs / f"{n // 3}/{n % 3}/server.log": server(n).boot() for n in range(9)}
    for path, log in servers.items():
        log.write(path)
    logscope.ingest(logs, store)
    for step, action in enumerate(("add", "grow", "edit", "restart", "edit", "remove") * 2):
        path = logs / ("1/0", "2/1")[step // 6] / "server.log"
        if action == "add":
            server(-step - 1).boot().decode([8]).write(path.parent.parent / "new/0/server.log")
        elif action == "edit":
            path.with_name("run.toml").write_text(f'name = "{RUN_NAMES[step % 4]}"\n#{step}\n')
        elif action != "remove":
            log = servers[path].boot() if action == "restart" else servers[path]
            log.decode([8] * 3).write(path)
        if action == "remove":
            run = opened(store).read(RUNS)["run"][step // 3]
            write(LocalFolder(store), partial(remove, names=[run], before=None), print)
        else:
            logscope.ingest(path.parent.parent, store)
        assert_as_if_all_were_regrouped(opened(store))
    assert len(regrouped) == 13 and None not in regrouped[1:]


@pytest.mark.parametrize(
    ("stored", "added", "hour", "runs"),
    [
        ("job-{}/server.log", "job-20/server.log", -1, 21),
        ("flat/{}.log", "flat/20.log", -1, 21),
        ("flat/{}.log", "flat/2.log.1", -1, 20),  # rotated
        ("flat/{}.log", "flat/copy.log", 2, 20),
    ],
)
def test_a_new_log_leaves_most_of_a_store_alone(tmp_path, regrouped, stored, added, hour, runs):
    for n in range(20):
        server(n).boot().write(tmp_path / "logs" / stored.format(n))
    logscope.ingest(tmp_path / "logs", tmp_path / "store")
    server(hour).boot().write(tmp_path / "logs" / added)
    summary = logscope.ingest(tmp_path / "logs", tmp_path / "store")
    assert len(regrouped[-1]) <= affected.SAMPLE + 2
    assert len({file.runs for file in summary.files}) == runs
    assert_as_if_all_were_regrouped(opened(tmp_path / "store"))


def test_a_store_of_another_release_is_regrouped_whole(tmp_path, regrouped, monkeypatch):
    for n in range(3):
        if n == 1:
            monkeypatch.setattr("logscope.store.transaction.__version__", "later")
        logscope.ingest(server(n).boot().write(tmp_path / f"{n}.log"), tmp_path / "store")
    assert [replaced is None for replaced in regrouped] == [True, True, False]
