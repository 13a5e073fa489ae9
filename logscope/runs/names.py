"""What the names that people give to runs say about them."""

import posixpath
import re
from datetime import date

from logscope.runs.stamps import stamps_in

_BASELINE_WORDS = frozenset(
    {"before", "base", "baseline", "control", "old", "release", "unpatched", "pre", "prev"}
)
_CANDIDATE_WORDS = frozenset(
    {"after", "candidate", "cand", "canary", "new", "fix", "fixed", "patch", "patched"}
)
_SIDE_WORDS = _BASELINE_WORDS | _CANDIDATE_WORDS | {"on", "off", "good", "bad", "broken", "buggy"}
_VERSION_WORDS = frozenset({"v", "post", "rc", "dev"})


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


def job_name(name: str) -> str:
    """A name without its numbers, versions and words for a side: `soak` for `soak-after-2`."""
    return "-".join(word for word in _words(name) if word not in _SIDE_WORDS | _VERSION_WORDS)


def without_side(name: str) -> tuple[str, ...]:
    """This is equal for `release/worker-1` and `candidate/worker-1`."""
    parts = re.findall(r"[^\W\d_]+|\d+", name.lower())
    return tuple(part for part in parts if part not in _BASELINE_WORDS | _CANDIDATE_WORDS)


def names_a_baseline(name: str) -> bool:
    words = set(_words(name))
    return bool(words & _BASELINE_WORDS) and not words & _CANDIDATE_WORDS


def names_a_candidate(name: str) -> bool:
    words = set(_words(name))
    return bool(words & _CANDIDATE_WORDS) and not names_a_baseline(name)


def place_among_siblings(path: str) -> tuple[str, str]:
    """This is equal for `logs/monday/server.log` and `logs/tuesday/server.log`."""
    folder, name = posixpath.split(path)
    return posixpath.dirname(folder), name


def date_in(name: str) -> date | None:
    return next((readings[0] for readings in stamps_in(name).dates if len(readings) == 1), None)
