"""stutter: a word or a phrase repeats many times running, anywhere in the text.

A regex with a back-reference would cost more than all the rest of an ingest. So the batch's bytes
are first compared with themselves at each lag, eight at a time, and Python reads only the hits.
"""

import re
from collections.abc import Iterator

import polars as pl

from logscope_parsers.responses.detectors.damage import Batch, Damage, Detector, Passage
from logscope_parsers.responses.detectors.loops import repeats

_LONGEST_UNIT = 64  # bytes
_WORD_COPIES, _PHRASE_COPIES = 5, 10
_LEAST_CHARS, _LEAST_MARKS = 20, 100
_WINDOW = _LONGEST_UNIT * (_PHRASE_COPIES + 1)
_MOST_LOOKS = 40  # in one passage: a table of like cells gives a hit in every row

_WORD = re.compile(r"[^\W\d_]* ?[^\W\d_]*")  # one word, from wherever in it the run starts
_WORDS = re.compile(r"[^\W\d_]{2,}")
_LAYOUT = re.compile(r"[|&\\<>\[\]{}\"]")


def _find(batch: Batch) -> Iterator[Damage | None]:
    for at, hits in _hits(batch).items():
        passage = batch.passages[at]
        encoded = b"" if passage.text.isascii() else passage.text.encode()
        places = hits[:: 1 + len(hits) // _MOST_LOOKS]
        offsets = (len(encoded[:n].decode(errors="ignore")) if encoded else n for n in places)
        yield next(filter(None, (_stutter(passage, offset) for offset in offsets)), None)


def _hits(batch: Batch) -> dict[int, list[int]]:
    """For each passage, the byte offsets where something with a letter or `!` seems to repeat."""
    import numpy as np

    data = b"".join(batch.texts.cast(pl.Binary).to_list()) + bytes(4 * _LONGEST_UNIT)
    count = (len(data) - 4 * _LONGEST_UNIT) // 8
    anywhere = np.ndarray(len(data) - 7, np.uint64, data, strides=(1,))
    words = np.frombuffer(data, np.uint64, count)
    # Bit 6 is set in every letter and in the first byte of a wide character; not in digits or spaces.
    telling = (words & 0x4040404040404040 != 0) | (words == int.from_bytes(b"!" * 8))
    for rule in ("_", "~", "─", "━", "═"):
        line = rule.encode() * 12
        for shift in range(len(rule.encode())):
            telling &= words != int.from_bytes(line[shift : shift + 8], "little")
    found = np.zeros(count, bool)
    for lag in range(3, _LONGEST_UNIT + 1):
        step = max(1, (2 * lag - 7) // 8)  # five copies leave room for a hit at this spacing
        same = words[::step] == anywhere[lag : lag + 8 * count : 8 * step]
        at = np.flatnonzero(same & telling[::step]) * step
        for copies in (2, 3) if lag > 7 else (2,) if lag > 3 else ():
            at = at[words[at] == anywhere[8 * at + copies * lag]]
        found[at] = True
    found[1:] &= ~found[:-1].copy()  # neighbours are of one run
    offsets = np.flatnonzero(found) * 8 + 7
    ends = np.cumsum(batch.texts.str.len_bytes().to_numpy(), dtype=np.int64)
    starts = np.concatenate([[0], ends])
    owners = np.searchsorted(ends, offsets, side="right")
    hits: dict[int, list[int]] = {}
    for owner, offset in zip(owners.tolist(), (offsets - starts[owners]).tolist(), strict=True):
        hits.setdefault(owner, []).append(offset)
    return hits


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
    if _WORD.fullmatch(unit):
        # Bases and hex digits repeat in sequences and ids; "hahaha" is a word.
        data = set(unit.lower()) <= set("acgtun") or set(unit.lower()) <= set("abcdef")
        is_word = " " in unit or (period > 2 and not data)
        return is_word and (copies >= _PHRASE_COPIES or not passage.is_code(start))
    phrase = _WORDS.search(unit) and not _LAYOUT.search(unit)
    return bool(phrase) and copies >= _PHRASE_COPIES and not passage.is_code(start)


STUTTER = Detector("stutter", _find)
