"""The one error that logscope raises on purpose."""

import os
from collections.abc import Iterable
from difflib import get_close_matches


class LogscopeError(Exception):
    """Bad usage or unusable input. The message names the cause, and what to do about it."""


def debugging() -> bool:
    """Whether a fault in logscope itself should show its traceback."""
    return bool(os.environ.get("LOGSCOPE_DEBUG"))


def unknown(what: str, name: str, known: Iterable[str]) -> LogscopeError:
    """The error for a mistyped name, with the nearest match."""
    names = list(known)
    lowered = {candidate.lower(): candidate for candidate in names}
    if near := get_close_matches(name.lower(), lowered, n=1, cutoff=0.5):
        return LogscopeError(f"There is no {what} {name!r}. Did you mean {lowered[near[0]]!r}?")
    listed = ", ".join(names[:20]) + (f" and {len(names) - 20:,} more" if names[20:] else "")
    return LogscopeError(f"There is no {what} {name!r}. There are: {listed or 'none'}.")


def missing_extra(what: str, extra: str) -> LogscopeError:
    return LogscopeError(
        f"{what} needs the {extra} extra. In a checkout of logscope, run: pip install '.[{extra}]'"
    )
