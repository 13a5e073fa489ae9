"""Searches the UTF-8 of many texts at once, for what a regex would find several times slower."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

LONGEST_WORD, LONGEST_PHRASE = 24, 64  # bytes
_PADDING = 4 * LONGEST_PHRASE
_FIRST_RARE_LEAD = 0xD4  # the first byte of Armenian; Latin, Greek and Cyrillic lie below


def _words(text: str) -> list[int]:
    """Each way that a long run of this character fills eight bytes."""
    run = text.encode() * 12
    return [int.from_bytes(run[shift : shift + 8], "little") for shift in range(len(text.encode()))]


_RULES = np.array([word for rule in "_~^─━═█" for word in _words(rule)], np.uint64)


class Bytes:
    def __init__(self, texts: pl.Series) -> None:
        self._data = b"".join([*texts.cast(pl.Binary).to_list(), b" " * _PADDING])
        self._ends = np.cumsum(texts.str.len_bytes().to_numpy(), dtype=np.int64)
        every = np.frombuffer(self._data, np.uint8)
        # The subtraction wraps control characters round to the top.
        self._odd = np.flatnonzero(every - np.uint8(32) >= _FIRST_RARE_LEAD - 32)
        self._odd_values = every[self._odd]

    def holding(self, values: Iterable[int]) -> list[int]:
        """The texts with any of these bytes, each below 32 or at least 0xD4."""
        wanted = np.zeros(256, bool)
        wanted[list(values)] = True
        return list(dict.fromkeys(self._owners(self._odd[wanted[self._odd_values]]).tolist()))

    def periodic(self) -> dict[int, list[int]]:
        """For each text, the byte offsets where something with a letter, or `!`, seems to repeat.

        The bytes are compared with themselves at each lag, eight at a time. Five copies of a word
        give a hit, and so do ten of a phrase.
        """
        count = (len(self._data) - _PADDING) // 8
        anywhere = np.ndarray(len(self._data) - 7, np.uint64, self._data, strides=(1,))
        words = np.frombuffer(self._data, np.uint64, count)
        # Bit 6 is set in a letter and in the first byte of a wide character; not in a digit or space.
        telling = (words & 0x4040404040404040 != 0) | (words == _words("!")[0])
        found = []
        for lag in range(3, LONGEST_PHRASE + 1):
            copies = 5 if lag <= LONGEST_WORD else 10
            compared = 3 if lag > 7 else 2 if lag > 4 else 1
            step = max(1, ((copies - compared) * lag - 7) // 8)
            same = words[::step] == anywhere[lag : lag + 8 * count : 8 * step]
            at = np.flatnonzero(same) * step
            at = at[telling[at]]
            for copy in range(2, compared + 1):
                at = at[words[at] == anywhere[8 * at + copy * lag]]
            found.append(at)
        at = np.unique(np.concatenate(found))
        at = at[~np.isin(words[at], _RULES)]
        offsets = at[np.diff(at, prepend=-2) > 1] * 8 + 3  # neighbours are of one run
        owners = self._owners(offsets)
        offsets -= np.concatenate([[0], self._ends])[owners]
        hits: dict[int, list[int]] = {}
        for owner, offset in zip(owners.tolist(), offsets.tolist(), strict=True):
            hits.setdefault(owner, []).append(offset)
        return hits

    def _owners(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted(self._ends, offsets, side="right")
