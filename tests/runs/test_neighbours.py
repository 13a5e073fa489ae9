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


def test_a_place_holds_what_lies_at_or_below_it():
    now, paths = period(0, 1), ["/a/b/c/x.log", "/a/b/y.log", "/a/bb/z.log", "s3://far/x.log"]
    places = ByPlace((path, now, path) for path in paths)
    assert places.near("/a/b", now, 0) == paths[:2]
    assert places.near("/a/b", period(9, 1), 0) == places.near("/e", now, 0) == []
    assert places.near("", now, 0) == paths
