from datetime import datetime, timedelta

import pytest

import logscope
from logscope.analyses.browsing import merged, typed_times
from logscope.analyses.browsing.excerpts import excerpts
from logscope.analyses.timeline import BUCKETS, timeline
from logscope.evidence import Evidence
from logscope.runs.catalog import catalog
from logscope.store.snapshot import open_snapshot
from tools.samples.sglang import ServerLog

NOON = datetime(2026, 1, 5, 12)


def opened(folder, **options):
    logscope.ingest(folder / "run", folder / "store", **options)
    store = open_snapshot(folder / "store")
    return store, catalog(store).arm("run")


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """Two logs that were ingested as they grew, so their lines lie in several files."""
    folder = tmp_path_factory.mktemp("grown")
    logs = {"a": ServerLog(seed=1).boot(), "b": ServerLog(seed=2).boot()}
    for turn in range(3):
        for rank, (name, log) in enumerate(logs.items()):
            log.decode([4 + rank] * 30, rank=f"TP{rank}").prefill().say(f"It's 100% Turn {turn}")
            log.write(folder / "run" / f"{name}.log")
        found = opened(folder, run="run")
    return found


@pytest.mark.parametrize(
    ("wanted", "condition"),
    [
        (merged.Filter(), "true"),
        (merged.Filter(ranks=("TP1",)), "rank = 'TP1'"),
        (merged.Filter(kind="prefill"), "text LIKE '%Prefill batch%'"),
        (merged.Filter(text="it's 100% turn"), "text LIKE '%Turn%'"),
        (merged.Filter(kind="decode", text="running-req: 5,"), "text LIKE '%running-req: 5,%'"),
        (
            merged.Filter(start=datetime(2026, 1, 5, 10, 1), end=datetime(2026, 1, 5, 10, 1, 20)),
            "ts BETWEEN '2026-01-05 10:01:00' AND '2026-01-05 10:01:20'",
        ),
    ],
)
@pytest.mark.parametrize("backward", [False, True])
def test_pages_add_up_to_the_plain_query(grown, wanted, condition, backward):
    store, arm = grown
    expected = store.column(
        str, f"SELECT text FROM lines WHERE {condition} ORDER BY ts, source_id, pos"
    )
    cursor, found = merged.END if backward else None, []
    while True:
        page = merged.page(store, arm, wanted, cursor, backward, size=70)
        found = page.lines + found if backward else found + page.lines
        if not (cursor := page.earlier if backward else page.later):
            break
    assert expected and [line.text for line in found] == expected


def shown(found, **wanted):
    return [line.text for line in merged.page(*found, merged.Filter(**wanted)).lines]


def test_a_search_sees_through_colour_codes(tmp_path):
    log = ServerLog().boot().decode([4] * 3)
    log.lines += [
        "\x1b[0;36m(Worker pid=7)\x1b[0;0m ERROR a",
        "#033[1m(Worker pid=7)#033[0m ERROR b",
    ]
    log.write(tmp_path / "run/s.log")
    found = opened(tmp_path)
    assert shown(found, text="(worker pid=7) error") == log.lines[-2:]
    assert shown(found, text=log.lines[-2]) == log.lines[-2:-1]
    assert not shown(found, text="0;36m")


def test_a_rank_keeps_the_later_lines_of_its_records_and_no_others(tmp_path):
    traceback = ["Traceback (most recent call last):", '  File "a.py", line 7, in f', "KeyError: 3"]
    dump = ["Process 41: scheduler", "", 'Thread 41 (active): "MainThread"', "    step (s.py:70)"]
    log = ServerLog().boot()
    start = len(log.lines)
    log.say("Pyspy dump for PID 41:", rank="TP5").lines.extend(dump[:2])
    log.write(tmp_path / "run/s.log")
    opened(tmp_path)  # the dump is ingested in two parts
    log.lines += dump[2:]
    log.say(f"Scheduler hit an exception: {traceback[0]}", rank="TP5").lines.extend(traceback[1:])
    expected = log.lines[start:]
    for others in (
        ['INFO:     127.0.0.1:1 - "GET /health"'],
        traceback,
        [f"[{log.now:%F %T}] A record of no rank:", "more"],
    ):
        expected.append(log.say("A step", rank="TP5").lines[-1])
        log.lines += others
    log.say("Pyspy dump for PID 42:", rank="TP6").lines.extend(dump)
    log.write(tmp_path / "run/s.log")
    found = opened(tmp_path)
    assert shown(found, ranks=("TP5",)) == expected
    assert shown(found, ranks=("TP5",), text="step (") == dump[-1:]


@pytest.mark.parametrize(
    ("typed", "last"),
    [
        ("2026-01-05", "2026-01-05 23:59:59.999999"),
        ("2026-01-05 09", "2026-01-05 09:59:59.999999"),
        ("2026-01-05T09:36", "2026-01-05 09:36:59.999999"),
        ("2026-01-05 09:36:07Z", "2026-01-05 09:36:07.999999"),
        ("2026-01-05 09:36:07,25", "2026-01-05 09:36:07.259999"),
        ("23:00", "2026-01-05 23:00:59.999999"),
        ("0:30", "2026-01-06 00:30:59.999999"),
        ("22:00", "2026-01-05 22:00:59.999999"),
    ],
)
def test_a_typed_time_ends_with_its_last_unit(typed, last):
    night = datetime(2026, 1, 5, 23, 0, 30), datetime(2026, 1, 6, 1)
    assert str(typed_times.last_instant(typed_times.dated(typed, *night))) == last


def test_the_filters_offer_what_the_run_holds(grown):
    assert merged.ranks(*grown) == ["TP0", "TP1"]
    assert merged.kinds(*grown) == ["decode", "prefill"]


@pytest.mark.parametrize("newest_first", [False, True])
def test_an_excerpt_has_the_numbers_of_grep(tmp_path, newest_first):
    log = ServerLog().boot()
    for size in range(1, 31):
        log.wait(2).decode([size])
    log.lines = log.lines[::-1] if newest_first else log.lines
    path = log.write(tmp_path / "run/s.log")
    [found] = excerpts(opened(tmp_path)[0], Evidence(str(path), 10), 2)
    assert {line.line_no: line.text for line in found.lines} == {
        number: log.lines[number - 1] for number in range(8, 13)
    }


def test_an_overwritten_log_gives_both_its_texts(tmp_path):
    for day, size in (("05", 3), ("06", 7)):
        log = ServerLog(f"2026-01-{day} 10:00:00").boot().decode([size] * 9)
        path = log.write(tmp_path / "run/s.log")
        store, _ = opened(tmp_path)
    new, old = excerpts(store, Evidence(str(path), len(log.lines)), 0)
    assert "#running-req: 7," in new.lines[0].text and "#running-req: 3," in old.lines[0].text
    assert (str(new.run), str(old.run)) == ("run@2", "run@1")


def test_a_long_timeline_is_bounded_and_keeps_its_spike_and_gap(tmp_path):
    log = ServerLog(NOON).boot().decode([8] * 3000).decode([99]).decode([8] * 3000)
    silence = log.now
    log.wait(600).decode([8] * 3000).write(tmp_path / "run/s.log")
    line = timeline(*opened(tmp_path))
    sizes = [point for point in line.points if point.measure == "size"]
    assert 100 < len(sizes) <= BUCKETS + 1
    assert [(point.high, point.eager) for point in sizes if point.high > 8] == [(99, True)]
    assert {(p.interval, p.ts > silence + timedelta(seconds=300)) for p in sizes} == {
        (0, False),
        (1, True),
    }
    assert [mark.group for mark in line.marks] == ["boot"]
