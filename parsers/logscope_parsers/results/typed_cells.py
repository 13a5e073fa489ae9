"""Reads one cell of a table that a person typed: `19/20`, `1,044 tok/s`, `93%`, `crash` or `ok`."""

import re
from enum import Enum, auto
from typing import Any

from logscope_parsers.deferred import re_compile
from logscope_parsers.responses.experiments import throughput_key
from logscope_parsers.responses.values import amount, is_blank, whole


class Heading(Enum):
    """What the heading of a column says its cells are."""

    BAD = auto()  # counts of bad responses
    GOOD = auto()
    CRASHES = auto()  # counts of launches
    HANGS = auto()
    THROUGHPUT = auto()
    ACCURACY = auto()
    LATENCY = auto()
    RESULT = auto()  # each cell must say for itself


_BAD = r"corrupt\w*|garbled|garbage|gibberish|bad|broken|wrong|incorrect|degenerate"
_GOOD = r"clean|ok|okay|good|correct|coherent|pass(?:e[sd])?|success(?:es|ful)?"
_CRASH = r"crash(?:e[sd])?|oom|segfault|died|dies"
_HANG = r"hangs?|hung|deadlock(?:s|ed)?|stuck"
_OF_TRIALS = (
    r"(?:_?/?_?(?:outputs?|responses?|answers?|sessions?|requests?|runs?|trials?|total|rate))*"
)
_TASK = r"gsm8k|mmlu(?:_pro)?|gpqa|humaneval|mgsm|aime\d*|hellaswag|mmmu"
_ACCURACY = r"accuracy|acc|score"
_IN_PERCENT = r"(?:_?\(?%\)?)?"
_LATENCY = (
    r"(?:(?P<before>median|p50|p99)_)?(?P<figure>ttft|itl)(?:_(?P<after>median|p50|p99))?"
    r"(?:_?\(?(?P<unit>ms|s)\)?)?"
)
_HEADINGS = {
    Heading.BAD: rf"(?:{_BAD}|fail(?:s|ed|ures?)?){_OF_TRIALS}",
    Heading.GOOD: rf"(?:{_GOOD}){_OF_TRIALS}",
    Heading.CRASHES: rf"(?:{_CRASH}){_OF_TRIALS}",
    Heading.HANGS: rf"(?:{_HANG}){_OF_TRIALS}",
    Heading.ACCURACY: rf"(?:(?:{_TASK})(?:_(?:{_ACCURACY}))?|(?:{_ACCURACY})(?:_\(?(?:{_TASK})\)?)?)"
    + _IN_PERCENT,
    Heading.LATENCY: _LATENCY,
    Heading.RESULT: r"results?|outcome|status|verdict|observed|behaviou?r|speed|perf(?:ormance)?",
}
_OUTCOMES = {
    "crashed": _CRASH,
    "hung": _HANG,
    "bad-output": _BAD,
    "ok": rf"{_GOOD}|works|worked|fine|stable|healthy",
}
_NEGATED = re_compile(rf"\b(?:no|not|never|without) (?:{_CRASH}|{_HANG}|{_BAD})\b")
_DOUBT = re_compile(r"\?|\b(?:no|not|never|but|except|unless|maybe|mostly|\w+n't)\b")
_NOT_YET_RUN = re_compile(r"tbd|todo|pending|running|skipped|untested|not (?:run|tested)|[?–—]+")
_NUMBER = r"\d+(?:[.,]\d+|[ '\u00a0\u202f]\d{3}\b)*"
_FRACTION = re_compile(rf"({_NUMBER}) ?(?:/|of|out of) ?({_NUMBER})")
_RATE = re_compile(rf"(?<![\d.,+-])({_NUMBER}) ?(k)? ?(?:tok(?:en)?s?/s(?:ec)?|tps)\b(?!/)")
_FIGURE = re_compile(rf"[~≈]? ?({_NUMBER}) ?(k|%|ms|s)? ?(?:\(.*\))?")


class Ambiguous(ValueError):
    """A cell can be read in several ways, or in none. The message says how to write it."""


def heading(key: str) -> Heading | None:
    if throughput_key([key]):
        return Heading.THROUGHPUT
    return next((kind for kind, words in _HEADINGS.items() if re.fullmatch(words, key)), None)


def speaks_for_itself(cell: str) -> bool:
    """Whether a cell is a result under any heading."""
    text = cell.lower()
    words = "|".join(_OUTCOMES.values())
    return bool(_RATE.match(text) or _FRACTION.match(text) or re.match(rf"\W*(?:{words})\b", text))


def is_empty(cell: str) -> bool:
    return is_blank(cell) or bool(_NOT_YET_RUN.fullmatch(cell.strip().lower()))


def written_rate(cell: str) -> str:
    """The figure in a cell, without its unit."""
    return found[1] if (found := _RATE.search(cell.lower())) else cell


def read(key: str, kind: Heading, cell: str) -> dict[str, Any]:
    """What a cell states: any of `corrupt` with `trials`, `throughput`, `outcome`, and so on."""
    text = cell.strip().lower()
    stated: dict[str, Any] = {}
    if rate := _RATE.search(text):
        if len(_RATE.findall(text)) > 1:
            raise Ambiguous("it holds two speeds; give each its own cell")
        stated["throughput"] = _amount(rate[1]) * (1000 if rate[2] else 1)
        text = _RATE.sub("", text)
    if fraction := _FRACTION.search(text):
        return stated | _fraction(key, kind, fraction, _outcome(text))
    if outcome := _outcome(text):
        return stated | {"outcome": outcome}
    if stated:
        return stated
    if (figure := _FIGURE.fullmatch(text)) and kind != Heading.RESULT:
        return _figure(key, kind, _amount(figure[1]), figure[2])
    if kind in (Heading.CRASHES, Heading.HANGS) and text in ("yes", "no"):
        return _launches(kind, text == "yes")
    raise Ambiguous("write `ok`, `crash`, `hang`, `garbage`, `3/20 corrupt` or `1044 tok/s`")


def _amount(written: str) -> float:
    if (found := amount(written)) is None:
        raise Ambiguous("write the number with a decimal point and no thousands separator")
    return found


def _outcome(text: str) -> str | None:
    rest = _NEGATED.sub("", text)
    named = [name for name, words in _OUTCOMES.items() if re.search(rf"\b(?:{words})\b", rest)]
    if len(named) > 1 or (named and _DOUBT.search(rest)):
        raise Ambiguous("write one result: `ok`, `crash`, `hang` or `garbage`")
    if not named and (rest != text or text in ("✅", "✓", "✔")):
        return "ok"
    return named[0] if named else None


def _fraction(key: str, kind: Heading, found: re.Match[str], word: str | None) -> dict[str, Any]:
    """A word in the cell says what was counted; else the heading does."""
    part, total = whole(found[1]), whole(found[2])
    if part is None or not total or part > total or len(_FRACTION.findall(found.string)) > 1:
        raise Ambiguous("write one count as whole numbers, the first no more than the second")
    if kind == Heading.ACCURACY:
        return {key: {"task": _task(key), "score": part / total, "questions": total}}
    by_word = {"ok": Heading.GOOD, "bad-output": Heading.BAD}
    by_word |= {"crashed": Heading.CRASHES, "hung": Heading.HANGS}
    if word:
        # In `ok (0/20)` the word judges the run, and may not say what was counted.
        if not re.match(r" ?[a-z]", found.string[found.end() :]):
            word = None
        kind = by_word.get(word or "", kind)
    if kind in (Heading.CRASHES, Heading.HANGS):
        return _launches(kind, part > 0)
    if kind not in (Heading.BAD, Heading.GOOD):
        raise Ambiguous(f"say what it counts, as in `{found[0]} correct` or `{found[0]} corrupt`")
    return {"corrupt": part if kind == Heading.BAD else total - part, "trials": total}


def _launches(kind: Heading, any_failed: bool) -> dict[str, Any]:
    return {"outcome": ("crashed" if kind == Heading.CRASHES else "hung") if any_failed else "ok"}


def _figure(key: str, kind: Heading, value: float, unit: str | None) -> dict[str, Any]:
    if kind == Heading.THROUGHPUT and unit in (None, "k"):
        return {"throughput": value * (1000 if unit else 1)}
    if kind == Heading.ACCURACY and unit in (None, "%") and value <= 100:
        in_percent = unit or "%" in key or value > 1
        return {key: {"task": _task(key), "score": round(value / 100, 12) if in_percent else value}}
    if name := re.fullmatch(_LATENCY, key):
        if (unit := unit or name["unit"]) not in ("ms", "s"):
            raise Ambiguous("add its unit, `ms` or `s`")
        statistic = "p99" if "p99" in (name["before"], name["after"]) else "median"
        return {f"{statistic}_{name['figure']}_ms": value * (1000 if unit == "s" else 1)}
    if kind in (Heading.CRASHES, Heading.HANGS) and unit is None:
        return _launches(kind, value > 0)
    raise Ambiguous("write a count with its total, as in `3/20`, or a figure with its unit")


def _task(key: str) -> str | None:
    return found[0] if (found := re.search(_TASK, key)) else None
