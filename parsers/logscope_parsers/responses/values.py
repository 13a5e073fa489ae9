"""Reads the values of a record, however JSON, a spreadsheet or a person spelled them."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from logscope_parsers.deferred import re_compile

_LABELS = dict.fromkeys(("true", "1", "1.0", "yes", "y", "t", "x", "corrupt", "bad"), True)
_LABELS |= dict.fromkeys(("false", "0", "0.0", "no", "n", "f", "clean", "ok", "good"), False)
_BLANKS = frozenset(("", "-", "na", "n/a", "nan", "none", "null"))
_WHOLE = re_compile(r"(\d{1,15}|\d{1,3}(?:[, '_\u00a0\u202f]\d{3}){1,4})(?:[.,]00?)?")
_EXPONENT = re_compile(r"\d(\.\d+)?[eE]\+?\d\d?")
_AMOUNT = re_compile(r"\+?(\d{1,15}(\.\d*)?|\.\d+)([eE][+-]?\d\d?)?")
_GROUPING = re_compile(r"(?<=\d)[ '_\u00a0\u202f](?=\d{3}\b)")
_UNIT = re_compile(r"(tok(en)?s?/s(ec)?|tps)$", re.IGNORECASE)
_YEAR_FIRST = re_compile(r"^(\d{4})[/.](\d\d)[/.]")
_DOTTED = re_compile(r"^(\d\d)\.(\d\d)\.(\d{4})")
_FIRST_TIME, _LAST_TIME = 1e9, 1e10  # 2001 to 2286; anything else is a duration or a stand-in


def is_blank(value: object) -> bool:
    return value is None or str(value).strip().lower() in _BLANKS


def text(value: object) -> str | None:
    """A string as it is, and anything else as JSON."""
    if value is None or type(value) is str:
        return value
    return json.dumps(value, ensure_ascii=False)


def whole(value: object) -> int | None:
    """A count; None if it is not one."""
    if type(value) is int:
        return value if 0 <= value < 1e15 else None
    if value is None:
        return None
    written = str(value).strip()
    if _EXPONENT.fullmatch(written) and float(written).is_integer():
        return whole(int(float(written)))
    found = _WHOLE.fullmatch(written)
    return int(re.sub(r"\D", "", found[1])) if found else None


def amount(value: object) -> float | None:
    """A rate, such as `561.2`, `2,060.5`, `2 060,5` or `561 tok/s`; None if it is not one."""
    written = _GROUPING.sub("", _UNIT.sub("", str(value).strip()).rstrip())
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", written):
        written = written.replace(",", "")
    elif re.fullmatch(r"(\d+|\d{1,3}(\.\d{3})+),\d+", written):
        written = written.replace(".", "").replace(",", ".")
    return float(written) if _AMOUNT.fullmatch(written) else None


def label(value: object) -> bool | None:
    """Raises ValueError for a word that is neither yes nor no."""
    if is_blank(value):
        return None
    if (known := _LABELS.get(str(value).strip().lower())) is None:
        raise ValueError(f"corrupt is {str(value)[:40]!r}: write true or false, or add `trials`")
    return known


def seconds(value: object) -> float | None:
    """Seconds since 1970, from a number of seconds or milliseconds, or an ISO time."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return _iso_seconds(str(value).strip())
    if not isinstance(value, int | float) or not _FIRST_TIME <= value < _LAST_TIME * 1000:
        return None
    return value if value < _LAST_TIME else value / 1000 if value >= _FIRST_TIME * 1000 else None


def _iso_seconds(value: str) -> float | None:
    """A date such as 01/02/2026 could be either of two days, and so stays unknown."""
    try:
        time = datetime.fromisoformat(_DOTTED.sub(r"\3-\2-\1", _YEAR_FIRST.sub(r"\1-\2-", value)))
        return seconds((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp())
    except (ValueError, OverflowError):
        return None


def first(record: Mapping[str, Any], keys: Iterable[str]) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def mapping(value: object) -> dict[str, Any]:
    return value if type(value) is dict else {}


def parsed(value: str) -> Any:
    """The JSON value that a text holds; else the text."""
    try:
        return msgspec.json.decode(value)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return value
