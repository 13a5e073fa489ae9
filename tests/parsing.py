"""Parses text without a store."""

import polars as pl

from logscope_parsers.reading.pieces import PIECE_BYTES, Cutter
from logscope_parsers.text import parse_pieces


def parse(text, piece_bytes=PIECE_BYTES):
    """Each table's rows for a text log."""
    frames = {}
    for piece in Cutter(1, piece_bytes).pieces([text.encode()]):
        for name, frame in parse_pieces([piece]).items():
            frames.setdefault(name, []).append(frame)
    return {name: pl.concat(parts) for name, parts in frames.items()}
