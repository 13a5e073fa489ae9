"""Cuts a text into pieces that can be parsed apart, in any order, with the same result."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl
import xxhash

from logscope_parsers.errors import BadInput

PIECE_BYTES = 4 << 20
# Each piece is parsed with some of its neighbours' lines. Those before lend their time to lines
# that have none; those after complete a traceback or a fragment that crosses the border.
BEFORE_BYTES = 16 << 10
AFTER_BYTES = 128 << 10
MAX_LINE_BYTES = 32 << 20
_LEFT_OUT = b"<left out: this line is longer than the limit>"


class Piece(NamedTuple):
    """Whole lines of one source. `data` starts `before` lines ahead of `first_line`."""

    source_id: int
    first_line: int
    lines: int
    before: int
    data: bytes


class Cutter:
    """Cuts one source's UTF-8 text, and takes its digest on the way.

    Cuts depend only on the text before them, so a grown file is cut as it was the first time
    and only its last piece, which starts at `resume_line`, has to be parsed again.
    """

    def __init__(self, source_id: int, piece_bytes: int = PIECE_BYTES) -> None:
        self._source_id = source_id
        self._piece_bytes = piece_bytes
        self._hash = xxhash.xxh3_128()
        self._before = b""
        self.lines = 0
        self.resume_line = 1
        self.text_bytes = 0  # up to the last LF, as is the digest
        self.error: str | None = None

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def pieces(self, blocks: Iterable[bytes]) -> Iterator[Piece]:
        """Yield the pieces. If reading fails, what came before is kept and `error` says why."""
        pending = bytearray()
        try:
            for block in self._limited(blocks):
                pending += block
                while borders := self._borders(pending):
                    yield self._take(pending, *borders)
        except BadInput as error:
            self.error = str(error)
        if pending:
            yield self._take(pending, len(pending), len(pending))

    def _borders(self, pending: bytearray) -> tuple[int, int] | None:
        end = pending.find(b"\n", self._piece_bytes) + 1
        after = end and pending.find(b"\n", end + AFTER_BYTES) + 1
        return (end, after) if after else None

    def _take(self, pending: bytearray, end: int, after: int) -> Piece:
        whole = pending.rfind(b"\n", 0, end) + 1
        lines = pending.count(b"\n", 0, end) + (whole < end)
        with memoryview(pending) as view:
            data = b"".join((self._before, view[:after]))
            self._hash.update(view[:whole])
        piece = Piece(self._source_id, self.lines + 1, lines, self._before.count(b"\n"), data)
        stop = len(self._before) + end
        self._before = data[data.rfind(b"\n", 0, max(0, stop - BEFORE_BYTES)) + 1 : stop]
        self.resume_line = piece.first_line
        self.lines += lines
        self.text_bytes += whole
        del pending[:end]
        return piece

    def _limited(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Hold back each unfinished line, so that a huge one is searched once, then left out."""
        held: list[bytes] = []
        size = 0
        try:
            for block in blocks:
                if (end := block.rfind(b"\n") + 1) > 0:
                    yield from held
                    yield block[block.find(b"\n") if size > MAX_LINE_BYTES else 0 : end]
                    held, size, block = [], 0, block[end:]
                held.append(block)
                size += len(block)
                if size > MAX_LINE_BYTES:
                    held = [_LEFT_OUT]
                    self.error = f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
        except BadInput:
            yield b"".join(held)
            raise
        yield b"".join(held)


def split_lines(pieces: list[Piece]) -> pl.DataFrame:
    """One row per line: `row`, `piece`, `source_id`, `line_no`, `text`, and `own`.

    `own` is false for the neighbours' lines.
    """
    ended = [p.data if p.data.endswith(b"\n") else p.data + b"\n" for p in pieces]
    # The leading LF stops polars from taking text that starts with "x^" for zlib data.
    text = pl.read_lines(b"".join([b"\n", *ended])).to_series()[1:]
    heights = [data.count(b"\n") for data in ended[:-1]]
    heights.append(len(text) - sum(heights))
    starts = pl.Series(heights).cum_sum() - pl.Series(heights)
    row = pl.int_range(len(text), dtype=pl.UInt32, eager=True)
    piece = pl.zeros(len(text), pl.UInt32, eager=True).scatter(starts[1:], 1).cum_sum()

    def spread(values: Iterable[int], dtype: type[pl.DataType] = pl.Int64) -> pl.Series:
        return pl.Series(list(values), dtype=dtype).gather(piece)

    line_no = row + spread(p.first_line - p.before - s for p, s in zip(pieces, starts, strict=True))
    first, stop = (
        spread(p.first_line for p in pieces),
        spread(p.first_line + p.lines for p in pieces),
    )
    return pl.DataFrame(
        {
            "row": row,
            "piece": piece,
            "source_id": spread((p.source_id for p in pieces), pl.Int32),
            "line_no": line_no,
            "own": (line_no >= first) & (line_no < stop),
            "text": text,
        }
    )
