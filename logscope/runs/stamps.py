"""Finds the stamps in a name: the dates, versions, hashes and build numbers that change each night."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from logscope_parsers.deferred import re_compile

STAMP = "\0"  # stands for a stamp in a masked name

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?<![a-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    r"|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_YEAR = r"(?P<year>20\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_GAP = r"[-_./ ,]{0,2}"
_WEEKDAY = r"(?:(?<![a-z])(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?[-_ ,]+)?"
_TIME = r"(?:[-_T ]?[0-2]\d[-_:.h]?[0-5]\d(?:[-_:.m]?[0-5]\d)?Z?(?![a-z\d]))?"
_DATES = tuple(
    re_compile(rf"{_WEEKDAY}(?<!\d){spelling}{_TIME}(?!\d)", re.IGNORECASE)
    for spelling in (
        rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)",
        rf"{_YEAR}[-_./](?P<month>[01]?\d)[-_./](?P<day>[0-3]?\d)",
        rf"(?P<one>[0-3]?\d)[-_.](?P<other>[0-3]?\d)[-_.]{_YEAR}",
        rf"(?P<one>[0-3]\d)(?P<other>[0-3]\d){_YEAR}",
        rf"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}",
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}",
        rf"{_MONTH}{_GAP}{_DAY}",
        rf"{_DAY}{_GAP}{_MONTH}",
    )
)
_SUFFIXES = r"(?:[-.]?(?:post|rc|dev|alpha|beta)\.?\d+|[ab]\d+(?![a-z\d]))*"
_VERSION = re_compile(
    rf"(?<![\d.])(?:(?<![a-z])(?-i:v)\d+(?:\.\d+)+|\d+(?:\.\d+){{2,}}){_SUFFIXES}", re.IGNORECASE
)
_TOOLKIT = re_compile(
    r"(?<![a-z])(rocm|cuda|cu|python|py|torch|ubuntu|nccl|driver)[-_]?(\d+(?:\.\d+)*)(?![a-z\d])",
    re.IGNORECASE,
)
_HASH = re_compile(
    r"(?<![a-z\d])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
    r"|(?:g|(?:sha|commit|git)[-_]?)?(?=[a-f]*\d|[a-f]{7})[\da-f]{7,40})(?![a-z\d])",
    re.IGNORECASE,
)
# `build` only says what its number is, whereas `nightly` may tell one job from another.
_BUILD = re_compile(r"(?<![a-z])(?:build|pipeline|(nightly|ci))[-_#]?\d+(?![a-z\d])", re.IGNORECASE)


class Stamps(NamedTuple):
    masked: str  # the name, with `STAMP` for each stamp
    dates: tuple[tuple[date, ...], ...]  # each with its readings: `01-02-2026` has two
    versions: dict[str, str]  # by what they are the version of; the name's own is under ""


@lru_cache(maxsize=1 << 13)
def stamps_in(name: str) -> Stamps:
    dates: list[tuple[date, ...]] = []
    versions: dict[str, str] = {}

    def mask_date(found: re.Match[str]) -> str:
        if not (readings := tuple(_readings(found.groupdict()))):
            return found[0]
        if "year" in found.groupdict():
            dates.append(readings)
        return STAMP

    def mask_toolkit(found: re.Match[str]) -> str:
        versions.setdefault(found[1].lower(), found[2])
        return STAMP

    def mask_version(found: re.Match[str]) -> str:
        versions.setdefault("", found[0].lstrip("vV"))
        return STAMP

    name = _HASH.sub(lambda found: found[0] if found[0].isdecimal() else STAMP, name)
    may_hold_a_date = any(part in name.lower() for part in ("20", *_MONTHS))
    for spelling in _DATES if may_hold_a_date else ():  # compiling them is slow
        name = spelling.sub(mask_date, name)
    name = _VERSION.sub(mask_version, _TOOLKIT.sub(mask_toolkit, name))
    name = _HASH.sub(STAMP, name)  # a hash of digits alone, or a time in seconds
    name = _BUILD.sub(lambda found: (found[1] or "") + STAMP, name)
    return Stamps(name, tuple(dates), versions)


def _readings(parts: dict[str, str]) -> Iterator[date]:
    if "one" in parts:
        orders = [(parts["one"], parts["other"]), (parts["other"], parts["one"])]
    else:
        orders = [(parts["month"], parts["day"])]
    for month, day in dict.fromkeys(orders):
        number = int(month) if month.isdecimal() else _MONTHS.index(month[:3].lower()) + 1
        with suppress(ValueError):
            yield date(int(parts.get("year", 2000)), number, int(day))
