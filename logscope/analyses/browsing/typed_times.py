"""Times as a user types them. Each stands for its last unit: `09:36` is that whole minute."""

import re
from datetime import datetime, timedelta

from logscope.errors import LogscopeError

_TIME = re.compile(
    r"\d{4}-?\d\d-?\d\d(?:\D(?P<hours>\d\d)(?::?(?P<minutes>\d\d)(?::?(?P<seconds>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,6}))?)?)?)?"
)
_TIME_OF_DAY = re.compile(r"(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)")


def first_instant(typed: str) -> datetime:
    try:
        return datetime.fromisoformat(typed).replace(tzinfo=None)
    except ValueError:
        raise LogscopeError(f"{typed!r} is no time. Write one as 2026-09-30 14:05:00.") from None


def last_instant(typed: str) -> datetime:
    found = _TIME.match(typed)
    if found and found["fraction"]:
        unit = timedelta(seconds=10.0 ** -len(found["fraction"]))
    else:
        unit = timedelta(**{(found and found.lastgroup) or "days": 1})
    rest = unit - timedelta.resolution
    return min(first_instant(typed), datetime.max - rest) + rest


def dated(typed: str, first: datetime | None, last: datetime | None) -> str:
    """A time of day gets the first date on which it lies between two times, else that of `first`."""
    if not (first and last and (found := _TIME_OF_DAY.fullmatch(typed))):
        return typed
    days = (first.date(), first.date() + timedelta(days=1))
    times = [f"{day}T{found[1].zfill(2)}{found[2]}" for day in days]
    within = (t for t in times if first <= last_instant(t) and first_instant(t) <= last)
    return next(within, times[0])
