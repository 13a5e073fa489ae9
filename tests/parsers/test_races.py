import itertools
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logscope_parsers.races import history
from logscope_parsers.races.accesses import Footprint, Reach, layout, overlap
from tests.probes.answers import answer
from tests.probes.schedules import MAIN, SIDE, THIRD, Program, read, write

streams, events = st.sampled_from([MAIN, SIDE, THIRD]), st.integers(0, 2)
dims = st.lists(st.tuples(st.integers(2, 4), st.integers(1, 24)), max_size=2)
places = st.tuples(st.integers(0, 160), st.sampled_from([1, 2, 3, 8, 70]), dims)
tensors = st.lists(st.tuples(st.booleans(), places), min_size=1, max_size=3)
operations = st.tuples(st.just("op"), streams, tensors)
steps = st.one_of(
    operations,
    operations.map(tuple),
    st.tuples(st.sampled_from(["record", "wait"]), events, streams),
    st.tuples(st.just("join"), streams, streams),
    st.tuples(st.just("sync_event"), events)
    | st.tuples(st.just("sync_stream"), streams)
    | st.just(("sync_device", 0)),
)


def every_byte(low, run, pairs):
    axes = [range(0, count * stride, stride) for count, stride in pairs]
    return {low + sum(parts) for parts in itertools.product(range(run), *axes)}


def brute_force(schedule):
    """Every racing pair, from the full set of operations that precede each, byte by byte."""
    before = {stream: set() for stream in (MAIN, SIDE, THIRD)}
    marks, host, done, pairs = {}, set(), {}, set()
    for at, (kind, *rest) in enumerate(schedule):
        if kind == "op":
            stream, used = rest
            touched = set().union(*(every_byte(*place) for _, place in used))
            written = set().union(*(every_byte(*place) for writes, place in used if writes))
            for other, (their_touched, their_written) in done.items():
                unordered = other not in before[stream] | host
                if unordered and (written & their_touched or touched & their_written):
                    pairs.add((other, at))
            done[at] = touched, written
            before[stream].add(at)
        elif kind == "record":
            marks[rest[0]] = set(before[rest[1]])
        elif kind == "wait":
            before[rest[1]] |= marks.get(rest[0], set())
        elif kind == "join":
            before[rest[0]] |= before[rest[1]]
        elif kind == "sync_event":
            host |= marks.get(rest[0], set())
        else:
            host |= before[rest[0]] if kind == "sync_stream" else set(done)
    return pairs


@pytest.mark.parametrize("scanned", [0, 3, 24])
@settings(max_examples=80)
@given(st.lists(steps, min_size=12, max_size=50))
def test_races_are_those_of_a_brute_force_oracle(scanned, schedule):
    program = Program()
    for at, (kind, *rest) in enumerate(schedule):
        if kind == "op":
            used = [[int(w), 0, 0, low, run, *pairs] for w, (low, run, pairs) in rest[1]]
            program.op(rest[0], *used, name=str(at))
        elif kind == "join":
            program.wait(*rest)
        else:
            program.add(kind, *rest)
    with patch.object(history, "_SCANNED", scanned):
        found = {(int(r.first_operation), int(r.second_operation)) for r in program.races()}
    pairs = brute_force(schedule)

    def by_stream(some):  # of several on one stream, one is named
        return {(schedule[first][1], second) for first, second in some}

    assert found <= pairs
    assert by_stream(found) == by_stream(pairs)


@settings(max_examples=300)
@given(places, places, st.integers(0, 30))
def test_overlap_is_exact(a, b, shift):
    b = (a[0] + shift, *b[1:])
    assert overlap(Footprint.of(*a), Footprint.of(*b)) == bool(every_byte(*a) & every_byte(*b))


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), max_size=3))
def test_a_layout_covers_the_bytes_of_its_view(view):
    run, pairs = layout([n for n, _ in view], [s for _, s in view], 2)
    assert every_byte(0, run, pairs) == every_byte(0, 2, [(n, s * 2) for n, s in view if s])


def test_huge_interleaved_views_are_told_apart():
    assert overlap(Footprint.of(0, 4, [(10**9, 8)]), Footprint.of(4, 4, [(10**8, 16)])) is False


@settings(max_examples=100)
@given(
    st.integers(1, 5),
    st.integers(20, 70),
    st.integers(0, 300),
    st.sampled_from([1, 3, 9]),
    st.booleans(),
)
def test_one_column_is_found_among_many(width, pitch, low, run, strided):
    columns = [(5 + at * width, width, [(3, pitch)]) for at in range(pitch // width) if at % 3]
    place, program = (low, run, [(2, pitch * 2)] if strided else []), Program()
    for start, size, pairs in columns:
        program.op(SIDE, write(0, size, start, *pairs))
    with patch.multiple(history, _SCANNED=0, _CROWDED=0):
        races = program.op(MAIN, read(0, run, low, *place[2])).races()
    assert bool(races) == any(every_byte(*place) & every_byte(*column) for column in columns)


def forked():
    program = Program().add("alloc", 0, MAIN).op(MAIN, write(0))
    return program.wait(SIDE, MAIN).op(SIDE, read(0), name="indexer")


def test_a_reused_block_races_wherever_it_now_starts():
    [race] = forked().free(0).add("alloc", 32, MAIN).op(MAIN, write(32), name="value").races()
    assert (race.first_operation, race.second_operation) == ("indexer", "value")
    assert (race.remedy, race.address, bool(race.freed_at)) == ("record_stream", 32, True)


@pytest.mark.parametrize(("named", "remedy"), [(SIDE, None), (THIRD, "record_stream")])
def test_record_stream_protects_from_the_stream_that_it_names(named, remedy):
    program = forked().add("record_stream", 0, named).free(0).add("alloc", 0, MAIN)
    assert answer(program.op(MAIN, write(0)).races()) == remedy


def test_record_stream_on_one_tensor_excuses_no_other():
    program = forked().op(SIDE, read(128)).add("record_stream", 0, SIDE).free(0).free(128)
    program.add("alloc", 0, MAIN).add("alloc", 128, MAIN).op(MAIN, write(0)).op(MAIN, write(128))
    assert [race.address for race in program.races()] == [128]


def test_record_stream_is_no_wait():
    program = forked().add("record_stream", 0, SIDE).op(MAIN, write(0))
    assert answer(program.races()) == "wait"


def test_a_fresh_tensor_used_on_another_stream_needs_a_wait():
    program = Program().add("alloc", 0, MAIN).op(MAIN, read(0)).free(0).add("alloc", 0, MAIN)
    assert answer(program.op(SIDE, write(0)).races()) == "wait"


def test_a_sync_of_another_device_orders_nothing():
    assert answer(forked().add("sync_device", 1).op(MAIN, write(0)).races()) == "wait"


@pytest.mark.parametrize(
    ("first", "second", "remedy"),
    [
        (write(0, reach=Reach.SOME), write(0, reach=Reach.SOME), "possible"),
        (write(0, reach=Reach.SOME), read(0), "wait"),
        (write(0, reach=Reach.SOME), read(0, 8), "possible"),
        (write(0, reach=Reach.START), read(0, reach=Reach.START), "wait"),
        (write(0, reach=Reach.START), read(0, 8, 32), "possible"),
    ],
)
def test_a_race_is_certain_only_where_both_surely_touch(first, second, remedy):
    assert answer(Program().op(MAIN, first).op(SIDE, second).races()) == remedy


def test_captured_work_runs_at_its_replay():
    program = Program().add("capture", 1, MAIN).op(MAIN, write(0), name="inner").add("captured", 1)
    assert program.op(SIDE, read(0)).races() == []
    [race] = program.add("replay", 1, MAIN).races()
    assert race.second_operation == "inner (in a graph's replay)"
