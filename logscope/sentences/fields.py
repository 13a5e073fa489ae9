"""Pieces that the sentences about several analyses share."""

from collections.abc import Iterator, Sequence

from logscope.evidence import Evidence
from logscope.prose import Prose, cite
from logscope.wording import count


def at(place: Evidence) -> Prose:
    """Cite a line without its note."""
    return cite(place._replace(note=""))


def first_of(texts: Sequence[str], most: int, noun: str, lister: str) -> list[str]:
    """The first details of a verdict or a finding, how many are left out, and what lists them."""
    if len(texts) <= most + 1:
        return list(texts)
    return [*texts[:most], f"And {count(len(texts) - most, f'more {noun}')}: see " + lister + "."]


def capped(label: str, texts: Sequence[str], most: int) -> Iterator[tuple[str, str]]:
    """The first texts, each with the label, and then how many more there are."""
    yield from ((label, text) for text in texts[:most])
    if len(texts) > most:
        yield label, f"And {len(texts) - most:,} more."
