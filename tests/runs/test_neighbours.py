from datetime import datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from logscope.runs.grouping.clocks import Period
from logscope.runs.grouping.neighbours import ByPlace, ByTime


def period(start, length):
    first = datetime(2026, 1, 5) + timedelta(seconds=start)
    return Period(first, first + timedelta(seconds=length))


PERIODS = st.builds(period, st.integers(0, 200), st.integers(0, 60)) | st.just(Period(None, None))


@given(st.lists(PERIODS), PERIODS, st.integers(0, 30))
def test_the_index_finds_what_comparing_with_all_would(periods, wanted, slack_s):
    found = ByTime((one, at) for at, one in enumerate(periods)).near(wanted, slack_s)
    assert found == [at for at, one in enumerate(periods) if one.near(wanted, slack_s)]


def test_the_closest_are_those_that_fit_and_share_most_of_the_path():
    now, paths = period(0, 1), ("/a/b/c/x.log", "/a/b/y.log", "/a/b/d/z.log", "s3://far/x.log")
    places = ByPlace((path, now, path) for path in paths)
    assert places.closest("/a/b/c/me.log", now, 0, bool) == [paths[0]]
    assert places.closest("/a/b/c/me.log", now, 0, lambda path: "x" not in path) == [*paths[1:3]]
    assert places.closest("/a/e/f/me.log", now, 0, bool, levels=2) == []
    assert places.closest("/b/me.log", now, 0, lambda path: "far" in path) == [paths[3]]
