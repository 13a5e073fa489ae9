"""`--since` and `--until`: a stretch of time, on each run's own clock."""

from datetime import datetime
from typing import NamedTuple

from logscope.errors import LogscopeError


class Window(NamedTuple):
    """From `since` up to, but not including, `until`."""

    since: datetime | None
    until: datetime | None

    def __str__(self) -> str:
        return " ".join(f"{word} {time}" for word, time in self._asdict().items() if time)

    def overlaps(self, first: str, last: str) -> str:
        """The SQL condition that a range between two expressions reaches into the window."""
        terms = [f"{last} >= TIMESTAMP '{self.since}'"] if self.since else []
        return " AND ".join(terms + ([f"{first} < TIMESTAMP '{self.until}'"] if self.until else []))


def parse_time(flag: str, value: str | datetime | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        example = "such as 2026-09-30 or '2026-09-30 09:15'"
        raise LogscopeError(
            f"{flag} takes a date and time, year first, {example}; not {value!r}."
        ) from None
    if time and time.tzinfo:
        raise LogscopeError(f"{flag} is on the clock that the logs print, so give it no time zone.")
    return time


def window(since: str | datetime | None, until: str | datetime | None) -> Window | None:
    found = Window(parse_time("--since", since), parse_time("--until", until))
    if found.since and found.until and found.since >= found.until:
        raise LogscopeError("--since must be earlier than --until.")
    return found if any(found) else None
