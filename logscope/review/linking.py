"""Turns each `file:line` that a sentence cites into evidence, which can be followed and quoted."""

import re
from collections import Counter

from logscope.evidence import Evidence
from logscope.render.escaping import short_path
from logscope.review import blocks as b
from logscope.review.advice import advice
from logscope.store.snapshot import Snapshot

_LINE = re.compile(r":(\d{1,18})\b")


def linked(store: Snapshot, block: b.Block) -> b.Block:
    def words(found: b.Words) -> b.Words:
        pieces = found if isinstance(found, list) else [found]
        split = [part for p in pieces for part in (_split(store, p) if isinstance(p, str) else [p])]
        return found if split == pieces else split

    match block:
        case b.Answer() | b.Paragraph():
            return block._replace(words=words(block.words))
        case b.Card():
            parts = [
                (label, words(advice(text) if label == "Next" and isinstance(text, str) else text))
                for label, text in block.parts
            ]
            return block._replace(sentences=list(map(words, block.sentences)), parts=parts)
        case b.Table(style=style) if style != b.Style.CODE:
            rows = [
                [c if isinstance(c, int | None) else words(c) for c in row] for row in block.rows
            ]
            return block._replace(rows=rows)
        case b.Folded():
            return block._replace(blocks=[linked(store, inner) for inner in block.blocks])
        case _:
            return block


def _split(store: Snapshot, text: str) -> list[b.Inline]:
    pieces: list[b.Inline] = []
    done = 0
    for number in _LINE.finditer(text):
        lead = text[done : number.start()]
        paths = store.cached(_paths)
        starts = (0, *(gap.end() for gap in re.finditer(r"[\s(]", lead)))
        if (start := next((at for at in starts if lead[at:] in paths), None)) is not None:
            pieces += [lead[:start], Evidence(paths[lead[start:]], int(number[1]))]
            done = number.end()
    return [*pieces, text[done:]]


def _paths(store: Snapshot) -> dict[str, str]:
    """By the name that `cite` gives them, unless two share it."""
    paths = {row.path: short_path(row.path) for row in store.rows("SELECT path FROM sources")}
    uses = Counter(paths.values())
    return {name: path for path, name in paths.items() if uses[name] == 1}
