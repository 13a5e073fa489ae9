"""Cuts a text into pieces that can be parsed apart, in any order, with the same result."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import xxhash

from logscope_parsers.errors import BadInput

# Each piece has a fixed cost in time, and takes about ten times its size in memory.
PIECE_BYTES = 6 << 20
# Each line takes memory too, so a flood of short ones, as in tracebacks, ends a piece sooner.
PIECE_LINES = 1 << 16
# Each piece is parsed with some of its neighbours' lines. Those before lend their time to lines
# that have none; those after complete a traceback or a fragment that crosses the border.
BEFORE_BYTES = 16 << 10
AFTER_BYTES = 128 << 10
MAX_LINE_BYTES = 32 << 20
_FILE_HEADER = b" <=="  # `tail` writes it above each file. Such a text is parted only in one piece
_LEFT_OUT = b"<left out: this line is longer than the limit>"


class Piece(NamedTuple):
    """Whole lines of one source. `data` starts `before` lines ahead of `first_line`."""

    source_id: int
    first_line: int
    lines: int
    before: int
    data: bytes
    repeats: Sequence[int] = ()  # lines that the source holds twice, which are stored but not read

    @property
    def weight(self) -> int:
        """Its bytes or, if its lines are short, the bytes that would take as much memory."""
        return max(len(self.data), self.lines * PIECE_BYTES // PIECE_LINES)

    def since(self, line: int) -> "Piece":
        """The piece from `line` on. Its earlier lines become context."""
        given = min(max(0, line - self.first_line), self.lines)
        first_line, lines = self.first_line + given, self.lines - given
        return self._replace(first_line=first_line, lines=lines, before=self.before + given)


class Bookmark(NamedTuple):
    """A cutter's state at the start of a piece."""

    hash: xxhash.xxh3_128
    before: bytes
    lines: int
    text_bytes: int


class _Blocks(NamedTuple):
    data: list[bytes]
    lines: int  # the LFs in them
    is_last: bool  # the text ended before they were full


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
        self.bookmark: Bookmark | None = None  # of the last piece

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def resume(self, at: Bookmark) -> None:
        """Go on from another cutter's bookmark: the text that follows starts at `at.text_bytes`."""
        self._hash, self._before, self.lines, self.text_bytes = at.hash.copy(), *at[1:]

    def pieces(self, blocks: Iterable[bytes]) -> Iterator[Piece]:
        """Yield the pieces. If reading fails, what came before is kept and `error` says why."""
        stream, unread = self._limited(blocks), deque[bytes]()

        def through(size: int) -> _Blocks:
            """The blocks up to the first LF past `size` bytes, or up to `PIECE_LINES`."""
            taken: list[bytes] = []
            lines, most = 0, PIECE_LINES
            while (block := unread.popleft() if unread else next(stream, None)) is not None:
                end = block.find(b"\n", max(0, size)) + 1
                if lines + (more := count_lines(block[: end or None])) >= most:
                    full = len(block) - len(block.split(b"\n", most - lines)[-1])
                    if self.lines or _FILE_HEADER not in b"".join([*taken, block[:full]]):
                        end, more = full, most - lines
                    else:
                        most = sys.maxsize
                if end:
                    unread.appendleft(block[end:])
                    return _Blocks([*taken, block[:end]], lines + more, is_last=False)
                taken += [block] if block else []
                size, lines = size - len(block), lines + more
            return _Blocks(taken, lines, is_last=True)

        while (own := through(self._piece_bytes)).data:
            after = through(AFTER_BYTES)
            if after.is_last:
                yield self._take(own.data + after.data, own.lines + after.lines, [])
            else:
                unread.extendleft(reversed(after.data))
                yield self._take(own.data, own.lines, after.data)

    def _take(self, own: list[bytes], ended: int, after: list[bytes]) -> Piece:
        """Make a piece of the `own` blocks, which hold `ended` LFs. They are joined only once."""
        self.bookmark = Bookmark(self._hash.copy(), self._before, self.lines, self.text_bytes)
        data = b"".join([self._before, *own, *after])
        start, end = len(self._before), len(self._before) + sum(map(len, own))
        whole = max(start, data.rfind(b"\n", 0, end) + 1)
        lines = ended + (whole < end)
        piece = Piece(self._source_id, self.lines + 1, lines, self._before.count(b"\n"), data)
        self._hash.update(memoryview(data)[start:whole])
        self._before = data[data.rfind(b"\n", 0, max(0, end - BEFORE_BYTES)) + 1 : end]
        self.resume_line = piece.first_line
        self.lines += lines
        self.text_bytes += whole - start
        return piece

    def _limited(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Hold back each unfinished line, so that a huge one can be left out."""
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
        except BadInput as error:
            self.error = str(error)
        yield b"".join(held)


def count_lines(data: bytes) -> int:
    """The LFs in `data`, twice as fast as `count`, which looks at every byte."""
    return len(data) - len(data.replace(b"\n", b""))
