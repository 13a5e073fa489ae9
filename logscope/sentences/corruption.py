"""Rates of corruption, and what they follow, in words."""

from collections.abc import Iterator

from logscope.analyses.corruption import Corruption
from logscope.analyses.corruption.onsets import NEAR_S, Onset
from logscope.analyses.corruption.rates import Example, Rate
from logscope.prose import Prose, cite, code
from logscope.sentences.fields import at
from logscope.wording import count, listing

_MOST_FIRSTS = 3


def percent(share: float) -> str:
    """`15%`, `3.7%`, `0.12%`."""
    return f"{share * 100:.2g}%" if 1e-6 <= share < 0.1 else f"{share:.0%}"


def tally(one: Rate) -> str:
    """`12 of 80 conversations`."""
    return f"{one.corrupt:,} of {count(one.trials, one.unit)}"


def detectors(one: Rate) -> str:
    return ", ".join(f"{name} {corrupt:,}" for name, corrupt in one.by_detector.items())


def quoted(example: Example) -> str:
    """`loop, '!' repeats 200 times: "The budget is!!!!"`."""
    if not example.reason or not example.detector:
        return "labelled corrupt"
    return f"{example.detector}, {example.reason}" + (
        f": {example.quote!r}" if example.quote else ""
    )


def server_then(onset: Onset) -> str:
    """What the server was doing at the first corrupt response; empty if that is unknown."""
    said: list[str] = []
    if onset.batch:
        graph = {True: " in a graph", False: " eagerly", None: ""}[onset.cuda_graph]
        doing = f"The server was decoding a batch of {onset.batch_size}{graph}"
        said.append(doing + " (" + at(onset.batch) + ").")
    if onset.events:
        kinds = listing(kind.replace("_", " ") for kind in onset.events)
        said.append(f"In the {NEAR_S} s before, it logged: {kinds}.")
    return Prose(" ").join(said)


def answer(found: Corruption) -> str:
    judged = [one for one in found.rates if one.trials]
    if not judged:
        why = "no request succeeded" if any(r.errors for r in found.rates) else "no responses"
        return f"INCONCLUSIVE: {why}, so the rate is unknown. Ingest what the client received."
    corrupt = [one for one in judged if one.corrupt]
    if not corrupt:
        trials = sum(one.trials for one in judged)
        return f"No visible corruption in {count(trials, 'trial')} of {count(len(judged), 'run')}."
    worst = max(corrupt, key=lambda one: (not one.is_within_noise(), one.share))
    most = f"{tally(worst)} in {worst.arm}"
    if worst.is_within_noise():
        return f"Detectors flag {most}: too few to tell from a healthy model's slips."
    if len(judged) == 1:
        return f"Corrupt: {most}."
    beyond_slips = sum(not one.is_within_noise() for one in corrupt)
    return f"Corrupt in {beyond_slips:,} of {count(len(judged), 'run')}; worst, {most}."


def notes(found: Corruption) -> Iterator[tuple[str, str]]:
    yield from (
        ("Found by", f"{one.arm}: {detectors(one)}.") for one in found.rates if one.by_detector
    )
    for one in found.rates:
        if one.corrupt and len(levels := one.by_concurrency) > 1:
            parts = (f"{p.corrupt:,} of {p.trials:,} at {level:,}" for level, p in levels.items())
            yield "Load", f"{one.arm} by concurrency: {listing(parts, 8)}."
    for number, (name, onset) in enumerate(found.onsets.items()):
        first = onset.first
        when = f" at {first.ts:%Y-%m-%d %H:%M:%S}" if first.ts else ""
        what = first.evidence.note if number else quoted(first)
        said = f"{name}{when} (" + at(first.evidence) + f"): {what}."
        yield "First", Prose(" ").join(filter(None, (said, server_then(onset))))
    for one in found.rates:
        if one.first_unreadable:
            lost = f"{count(one.unreadable, 'record')} of {one.arm}, not counted; first "
            yield "Unread", lost + cite(one.first_unreadable) + "."
    if unchecked := [str(r.arm) for r in found.rates if r.trials and not _is_checked(r)]:
        which = listing(unchecked, 3) if len(unchecked) < len(found.rates) else "these runs"
        yield "Limit", f"No known answers or labels in {which}: fluent but wrong text is not seen."
    flagged = [one for one in found.rates if one.corrupt]
    if flagged and all(one.is_within_noise() for one in flagged):
        yield "Next", _label_them(flagged)


def _label_them(flagged: list[Rate]) -> str:
    total = sum(one.corrupt for one in flagged)
    places = [at(e.evidence) for one in flagged for e in one.examples]
    which, each = ("response", "it") if total == len(places) == 1 else ("responses", "each")
    places = places[:_MOST_FIRSTS]
    more = f" and {total - len(places):,} more" if total > len(places) else ""
    cited = Prose(", ").join(places) + more
    label = "set " + code("corrupt") + f" to true or false in {each}"
    return f"Read the flagged {which} (" + cited + "), " + label + ", and ingest again."


def _is_checked(one: Rate) -> bool:
    return any(row.known or row.labelled for row in one.rows)
