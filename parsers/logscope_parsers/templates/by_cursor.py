"""Reads a template from many texts at once: each step is one array operation on all of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logscope_parsers.templates.template import MOST_DIGITS, MOST_PRINTED, PRINTED, Kind, Template

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_WORD = 8  # bytes, which are read as one number
_IS_PRINTED = np.isin(np.arange(256), list(PRINTED.encode()))
_POWERS = 10 ** np.arange(2 * _WORD + 1)
_MOST_VALUE_BYTES = 5 * _WORD


def read_by_cursor(template: Template, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    reach = sum(len(slot.lead) + _MOST_VALUE_BYTES for slot in template.slots) + len(template.end)
    cursor, columns = _Cursor(texts, reach), []
    readers: dict[Kind, Callable[[], NDArray[Any] | pl.Series]] = {
        "integer": cursor.integer,
        "decimal": cursor.decimal,
        "flag": cursor.flag,
        "printed": cursor.printed,
    }
    for slot in template.slots:
        cursor.expect(slot.lead)
        columns.append(pl.Series(slot.name, readers[slot.kind]()))
    cursor.expect(template.end)
    fits, values = pl.Series(cursor.finished()), pl.DataFrame(columns)
    return fits, values if fits.all() else values.filter(fits)


class _Cursor:
    """A position in each text. One that strays is marked and moves on; its values mean nothing.

    The texts lie end to end, so none may start with what could go on with a value.
    """

    def __init__(self, texts: pl.Series, reach: int) -> None:
        """No position looks further than `reach` bytes."""
        self._texts = texts
        array = pl.concat([texts, pl.Series([" " * reach])]).to_arrow()
        _, offsets, self._buffer = array.buffers()
        borders = np.frombuffer(offsets, np.int64, len(array))
        self._starts, self._ends = borders[:-1], borders[1:]
        self._at = self._starts.copy()
        self._fits = np.ones(len(texts), np.bool_)

    def finished(self) -> Flags:
        """Which texts were as expected up to their very end."""
        finished: Flags = self._fits & (self._at == self._ends)
        return finished

    def expect(self, text: str) -> None:
        if text:
            wanted, seen = text.encode(), self._ahead(len(text))
            if seen.tobytes() != wanted * len(seen):
                self._fits &= (seen == np.frombuffer(wanted, np.uint8)).all(axis=1)
            self._at += len(text)

    def flag(self) -> Flags:
        word = self._ahead(_WORD).view("<u8").ravel()
        true, false = (
            word & (256 ** len(text) - 1) == int.from_bytes(text, "little")
            for text in (b"True", b"False")
        )
        self._fits &= true | false
        self._at += len("False") - true
        return np.asarray(true)

    def integer(self) -> Integers:
        value, length = self._digits()
        self._fits &= (length > 0) & (length <= MOST_DIGITS)
        return value

    def decimal(self) -> NDArray[np.float64]:
        whole, length = self._digits()
        point = self._ahead(1).ravel() == ord(".")
        self._at += point
        fraction, places = self._digits()
        self._fits &= (length > 0) & (point == (places > 0)) & (length + places <= MOST_DIGITS)
        scale = _POWERS.take(places)
        # Both numbers are exact, so their quotient is rounded as parsing the text would round.
        return (whole * scale + fraction) / scale

    def printed(self) -> pl.Series:
        length = _IS_PRINTED.take(self._ahead(MOST_PRINTED + 1)).argmin(axis=1)
        self._fits &= length > 0
        start = self._at - self._starts
        self._at += length
        return self._texts.str.slice(pl.Series(start), pl.Series(length))

    def _digits(self) -> tuple[Integers, NDArray[np.uint8]]:
        """The value and the length of the digits at each position, up to two words of them."""
        value, length = self._word_of_digits()
        if length.max() == _WORD:
            rest, more = self._word_of_digits()
            return value * _POWERS.take(more) + rest, length + more
        return value, length

    def _word_of_digits(self) -> tuple[Integers, NDArray[np.uint8]]:
        digits = self._ahead(_WORD) - np.uint8(ord("0"))
        word, others = (array.view("<u8").ravel() for array in (digits, digits > 9))
        bits = np.bitwise_count((others - 1) & ~others)  # those below the first other byte
        word <<= 64 - bits
        # Neighbours are joined: digits into pairs, pairs into fours, and fours into the whole.
        for width, keep in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF)):
            word *= 1 + (10**width << 8 * width)
            word >>= 8 * width
            word &= keep
        length = bits >> 3
        self._at += length
        return word.view(np.int64), length

    def _ahead(self, size: int) -> NDArray[np.uint8]:
        """The next bytes, a row for each position."""
        windows = np.ndarray(len(self._buffer) - size + 1, f"V{size}", self._buffer, strides=(1,))
        return windows[self._at].view(np.uint8).reshape(-1, size)
