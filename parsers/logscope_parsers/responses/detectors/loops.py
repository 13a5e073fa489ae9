"""loop: the text ends by repeating itself, exactly or nearly."""

from collections.abc import Iterator

from logscope_parsers.deferred import re_compile
from logscope_parsers.responses.detectors.damage import (
    FUNCTION_WORDS,
    Batch,
    Damage,
    Detector,
    Passage,
    words,
)

_PROBE = 16  # the period is the distance back to an earlier copy of this many last characters
_LONGEST_UNIT = 2000
_MOST_PROBES = 8
_LEAST_COPIES, _LEAST_CHARS = 3, 48
_LEAST_MARKS = 30  # for a unit of nothing but these
_MARKS = re_compile(r"""\s*[!?"'@$%^]+\s*""")
# Rules, table rows and arrays repeat innocently, but not for this long.
_LEAST_LAYOUT_CHARS = 320
_RULE = re_compile(r"[\s\-=_*#~.·+|:/\\&\u2014\u2500-\u25ff]+")
# So do digits, grids and closing tags, in a text that then ends of its own accord.
_LEAST_DATA_CHARS = 160
_CLOSED = re_compile(r"[\]})]\.?\s*$|\d\.$")
# A text that ends with a whole line or sentence may have meant to repeat it: a chorus, a list.
_MOST_REFRAINS, _MOST_ECHOES, _MOST_ECHO_CHARS = 8, 4, 200
LONGEST_LIST = 320  # characters, of lines or of values that are all alike
_ITEM_CHARS = 24
_FINISHED = re_compile(r"""[.!?。！？\n]["”)*]{0,2}\s*$""")
_LISTED = re_compile(r"\w*[,;] \w*| \w+[,;]")  # from wherever in it the run starts

_RAMBLE_WORDS, _RAMBLE_DISTINCT = 40, 12
_PROSE = re_compile(r"[A-Za-z ,.'!?\n]+")


def _find(batch: Batch) -> Iterator[Damage | None]:
    for passage in batch.passages:
        text = passage.text
        if len(text) >= _LEAST_MARKS:
            ending = batch.responses[passage.owner].finish_reason
            if text.find(text[-_PROBE:], -_LONGEST_UNIT - _PROBE, -1) >= 0:
                yield _loop(passage, len(text), ending)
            elif not text[-1].isalnum():  # a last mark may close the loop
                yield _loop(passage, len(text) - 2, ending)
            if batch.is_cut(passage):
                yield _ramble(passage)


def _loop(passage: Passage, end: int, ending: str | None) -> Damage | None:
    text, found = passage.text, end - _PROBE
    probe, earliest = text[found:end], max(0, found - _LONGEST_UNIT)
    for _ in range(_MOST_PROBES):
        if (found := text.rfind(probe, earliest, found + _PROBE - 1)) < 0:
            break
        period = end - _PROBE - found
        unit = text[end - period : end]
        if text.endswith(unit * _LEAST_COPIES, 0, end):
            start = _start_of_copies(text, unit, end)
            if ending != "length" and _is_refrain(text, start, end, period):
                break
            closed = ending != "length" and end < len(text) and _CLOSED.search(text, end - 1)
            stopped = ending not in ("length", None)
            if end - start >= _least_chars(passage, start, period, stopped, bool(closed)):
                return passage.damage(repeats(text, start, end, period), start, end)
    return None


def _is_refrain(text: str, start: int, end: int, period: int) -> bool:
    """Whether the text ends with a few whole copies. A real loop runs on to the token limit."""
    unit, size = text[end - period : end], end - start
    is_whole = unit.strip(" \r")[:1] == "\n" or _FINISHED.search(text, len(text) - 4)
    if not words(unit):
        return False
    if "\n" in unit and is_whole:
        return size // period <= _MOST_REFRAINS or (period <= _ITEM_CHARS and size < LONGEST_LIST)
    if is_listed(unit):
        return size < LONGEST_LIST
    return bool(is_whole) and size // period <= _MOST_ECHOES and size < _MOST_ECHO_CHARS


def is_listed(unit: str) -> bool:
    """Whether it is one value of a list such as `pass, pass, pass`."""
    return bool(_LISTED.fullmatch(unit)) and words(unit).isdisjoint(FUNCTION_WORDS)


def _start_of_copies(text: str, unit: str, end: int) -> int:
    """Where the run of copies that ends at `end` starts, part of a copy included."""
    start, block = end, unit
    while len(block) >= len(unit):
        if text.endswith(block, 0, start):
            start, block = start - len(block), block * 2
        else:
            block = block[: len(block) // 2]
    while start and text[start - 1] == text[start - 1 + len(unit)]:
        start -= 1
    return start


def repeats(text: str, start: int, end: int, period: int) -> str:
    unit = text[start : start + period]
    shown = unit if period <= 30 else unit[:27] + "..."
    return f"{shown!r} repeats {(end - start) // period:,} times"


def _least_chars(passage: Passage, start: int, period: int, stopped: bool, closed: bool) -> int:
    unit = passage.text[start : start + period]
    if _MARKS.fullmatch(unit):
        return _LEAST_MARKS
    is_data = "|" in unit or (len(set(unit)) > 1 and passage.is_code(start))
    if _RULE.fullmatch(unit) or (is_data and len(words(unit)) < 3):
        return _LEAST_LAYOUT_CHARS
    if (stopped or closed) and not words(unit):
        return _LEAST_LAYOUT_CHARS if closed else _LEAST_DATA_CHARS
    return _LEAST_CHARS


def _ramble(passage: Passage) -> Damage | None:
    """Plain prose that ran into the token limit while going round a handful of words."""
    tail = passage.text[-12 * _RAMBLE_WORDS :]
    last = tail.lower().replace(",", " ").replace(".", " ").split()[-_RAMBLE_WORDS - 1 : -1]
    if len(last) < _RAMBLE_WORDS or len(set(last)) > _RAMBLE_DISTINCT:
        return None
    start = len(passage.text) - len(" ".join(last))
    if (
        not _PROSE.fullmatch(passage.text, start)
        or max(map(len, last)) < 3
        or passage.is_code(start)
    ):
        return None
    reason = f"its last {_RAMBLE_WORDS} words go round the same {len(set(last))}"
    return passage.damage(reason, start)


LOOP = Detector("loop", _find)
