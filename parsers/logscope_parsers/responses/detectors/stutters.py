"""stutter: a word or a phrase repeats many times running, anywhere in the text."""

import re
from collections.abc import Iterator

from logscope_parsers.responses.detectors.damage import (
    FUNCTION_WORDS,
    Batch,
    Damage,
    Detector,
    Passage,
    words,
)
from logscope_parsers.responses.detectors.loops import LONGEST_LIST, is_listed, repeats

_LONGEST_UNIT = 64
_WORD_COPIES, _PHRASE_COPIES = 5, 10
_LEAST_CHARS, _LEAST_MARKS = 20, 100
_WINDOW = _LONGEST_UNIT * (_PHRASE_COPIES + 1)
_MOST_LOOKS = 40  # in one passage: a table of like cells gives a hit in every row

_WORD = re.compile(r"[^\W\d_]* ?[^\W\d_]*")  # one word, from wherever in it the run starts
_SUNG = frozenset({"la", "ha", "da", "oh", "ho", "ba", "na", "doo", "hey", "yeah", "blah", "very"})
_LAYOUT = re.compile(r"[|&\\<>\[\]{}\"]")


def _find(batch: Batch) -> Iterator[Damage | None]:
    for at, hits in batch.encoded.periodic().items():
        passage = batch.passages[at]
        encoded = b"" if passage.text.isascii() else passage.text.encode()
        places = hits[:: 1 + len(hits) // _MOST_LOOKS]
        offsets = (len(encoded[:n].decode(errors="ignore")) if encoded else n for n in places)
        yield next(filter(None, (_stutter(passage, offset) for offset in offsets)), None)


def _stutter(passage: Passage, offset: int) -> Damage | None:
    text = passage.text
    probe, again = text[offset : offset + 3], offset
    while (again := text.find(probe, again + 1, offset + _LONGEST_UNIT + 3)) > 0 and probe:
        unit = text[offset:again]
        if text.startswith(unit * 2, offset):
            start, end = _extent(text, offset, unit)
            if _is_stutter(passage, start, end, len(unit)):
                return passage.damage(repeats(text, start, end, len(unit)), start, end)
            if end - start >= _LEAST_CHARS:
                break
    return None


def _extent(text: str, offset: int, unit: str) -> tuple[int, int]:
    run = re.compile(f"(?:{re.escape(unit)})++").match(text, offset)
    start, end, period = offset, run.end() if run else offset, len(unit)
    while start > max(0, offset - _WINDOW) and text[start - 1] == text[start - 1 + period]:
        start -= 1
    while end < len(text) and text[end] == text[end - period]:
        end += 1
    return start, end


def _is_stutter(passage: Passage, start: int, end: int, period: int) -> bool:
    unit, copies = passage.text[start : start + period], (end - start + 1) // period
    if unit == "!":
        return copies >= _LEAST_MARKS
    if copies < _WORD_COPIES or end - start < _LEAST_CHARS - 1 or len(set(unit.strip())) < 2:
        return False
    if words(unit) <= _SUNG:
        return False
    if _WORD.fullmatch(unit):
        # Bases and hex digits repeat in sequences and ids; "hahaha" is a word.
        data = set(unit.lower()) <= set("acgtun") or set(unit.lower()) <= set("abcdef")
        is_word = " " in unit or (period > 2 and not data and not _is_encoded(passage, start, unit))
        may_be_code = passage.is_code(start) and words(unit).isdisjoint(FUNCTION_WORDS)
        return is_word and (copies >= _PHRASE_COPIES or not may_be_code)
    if ("\n" in unit or is_listed(unit)) and end - start < LONGEST_LIST:
        return False
    return not _LAYOUT.search(unit) and copies >= _PHRASE_COPIES and not passage.is_code(start)


def _is_encoded(passage: Passage, start: int, unit: str) -> bool:
    """Whether it is part of a protein's sequence, or of base64."""
    before = re.split(r"[^A-Za-z0-9+/=]", passage.text[max(0, start - 200) : start])[-1]
    token = before + re.split(r"[^A-Za-z0-9+/=]", passage.text[start : start + 200])[0]
    return (token.isupper() and len(set(token)) > len(set(unit)) + 3) or (
        len(token) >= 60 and not unit.islower() and bool(re.search(r"[0-9+/]", token))
    )


STUTTER = Detector("stutter", _find)
