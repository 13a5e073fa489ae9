"""Parses text logs on a pool of threads, with a bounded number of pieces in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from logscope.errors import debugging
from logscope.store.transaction import Transaction
from logscope_parsers.reading.pieces import PIECE_BYTES, Piece
from logscope_parsers.text import parse_pieces

_MAX_THREADS = 8


def parse_logs(
    pieces: Iterable[Piece], transaction: Transaction, advance: Callable[[int], None]
) -> dict[int, str]:
    """Parse and add the pieces. Give, per source, why any piece could not be parsed."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(usable or 1, _MAX_THREADS)
    failures: dict[int, str] = {}
    pending: deque[Future[dict[int, str]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in pooled(pieces):
            pending.append(pool.submit(_parse, batch, transaction))
            advance(sum(len(piece.data) for piece in batch))
            if len(pending) > threads:
                failures |= pending.popleft().result()
        for future in pending:
            failures |= future.result()
    return failures


def pooled(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """A frame has a fixed cost, so small files share one."""
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        if batch and size + len(piece.data) > PIECE_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(piece)
        size += len(piece.data)
    if batch:
        yield batch


def _parse(batch: list[Piece], transaction: Transaction) -> dict[int, str]:
    try:
        tables = parse_pieces(batch)
    except Exception as error:  # a parser's fault must not cost the other files
        if debugging():
            raise
        if len(batch) > 1:
            return {s: why for piece in batch for s, why in _parse([piece], transaction).items()}
        [piece] = batch
        lines = f"lines {piece.first_line} to {piece.first_line + piece.lines - 1}"
        return {piece.source_id: f"{lines} could not be parsed ({type(error).__name__})"}
    for name, frame in tables.items():
        transaction.add(name, frame)
    return {}
