"""Shortens texts that are shown side by side, so that the part in which they differ stays."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby, pairwise
from os.path import commonprefix

# A path or a host's name stays in one piece, so that redaction never meets half of one.
WHOLE_NAMES = re.compile(r"[\w./-]{1,200}[^\w./-]{0,4}|.", re.DOTALL)
PARTS_OF_NAMES = re.compile(r"[^\W_]{1,12}[\W_]{0,2}|.", re.DOTALL)


def contrasted(
    texts: Iterable[str], most: int, word: re.Pattern[str] = WHOLE_NAMES
) -> dict[str, str]:
    """A label of about `most` characters for each text. The words that most texts share go first."""
    words = {text: word.findall(text) for text in sorted(set(texts))}
    uses = Counter(one for own in words.values() for one in set(own))
    partings: dict[str, set[int]] = {text: set() for text in words}
    for pair in pairwise(words):
        for text in pair:
            partings[text].add(len(commonprefix([words[one] for one in pair])))
    labels = {
        text: text if len(text) <= most else _label(own, partings[text], uses, most)
        for text, own in words.items()
    }
    taken = Counter(labels.values())
    return {text: label if taken[label] == 1 else text for text, label in labels.items()}


def _label(words: list[str], partings: set[int], uses: Counter[str], most: int) -> str:
    """Keep the words at which the text parts from its neighbours, then the rarest, then the ends."""
    kept = {min(at, len(words) - 1) for at in partings}
    anchors = {0, len(words) - 1, *kept}
    left = most - sum(len(words[at]) + 1 for at in kept) - 1

    def priority(at: int) -> tuple[int, int]:
        return uses[words[at]], min(abs(at - anchor) for anchor in anchors)

    for at in sorted(set(range(len(words))) - kept, key=priority):
        left -= len(words[at]) + kept.isdisjoint((at - 1, at + 1))
        if left < 0 and kept:
            break
        kept.add(at)
    stretches = groupby(range(len(words)), kept.__contains__)
    return "".join("".join(words[at] for at in own) if keep else "…" for keep, own in stretches)
