"""Who stood still, where, and for whom?"""

from collections.abc import Callable, Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple

from logscope.analyses.factors import Attribution
from logscope.analyses.incidents.hangs import COLUMNS, Hang, State, hangs, hangs_of, hung, records
from logscope.analyses.incidents.hangs.exposure import attributions
from logscope.analyses.incidents.hangs.stacks import where
from logscope.analyses.incidents.hangs.values import StackGroup, Wait
from logscope.prose import Prose, code
from logscope.render import blocks as b
from logscope.render.cutting import cut, cut_fields
from logscope.render.verdicts import TONES, card
from logscope.review.focus import Focus, baseline, verdicts_of
from logscope.review.parts import factors
from logscope.review.parts.names import run_links
from logscope.review.presentation import Presentation
from logscope.sentences import hangs as words
from logscope.sentences.fields import at
from logscope.store.snapshot import Snapshot
from logscope.wording import count

_CHECKS = ("no-hang", "graph-register-off")
_MOST_HANGS, _MOST_LISTED = 3, 100
_MOST_LINES = 6  # under one label
_MOST_GROUPS = 6
_MOST_WAITS = 20
_MOST_FRAMES = 8


class Found(NamedTuple):
    hangs: list[Hang]
    attributions: Callable[[], list[Attribution]]  # the public table does not need them


def find(store: Snapshot, runs: Sequence[str]) -> Found:
    return Found(hangs(store, runs), lambda: attributions(store, runs))


def blocks(found: Found) -> Iterator[b.Block]:
    """The hangs, then the settings that they need. Of those that read alike, the last is shown."""
    if not found.hangs:
        yield b.Answer("No hang or stall was found.")
    alike: dict[str, list[Hang]] = {}
    for one in sorted(found.hangs, key=lambda one: one.state != State.HUNG):
        likeness = (
            words.answer(one),
            one.role,
            one.signs[0],
            *map(where, one.stacks),
            *one.waits[:1],
        )
        alike.setdefault(repr((likeness, one.fault and one.fault.note)), []).append(one)
    for *earlier, last in alike.values():
        yield _answer(last)
        yield _card(last, earlier)
        yield from _waits(last)
    for attribution in found.attributions():
        yield from factors.blocks(attribution)


def page(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    """The run's hangs. If it has none, its baseline's: they are what it claims to have fixed."""
    other = baseline(store, focus, *_CHECKS)
    own = hangs_of(store, focus.arm(store))
    found = own or (hangs_of(store, other) if other and hung(store, other) else [])
    if not found:
        yield b.Absent(
            f"No hang or stall shows in {focus.run}.",
            "If it did hang, collect every node's log, "
            + code("py-spy dump")
            + " of each rank, and the Flight Recorder dumps.",
        )
        if stalled := list(dict.fromkeys(hang.run for hang in hangs(store))):
            yield b.Paragraph(run_links("Runs with one: ", stalled))
        return
    found = sorted(found, key=lambda hang: hang.state != State.HUNG)
    verdicts = verdicts_of(store, focus, *_CHECKS)
    if own:
        yield _answer(found[0])
    else:
        tone = TONES[verdicts[0].verdict] if verdicts else b.Tone.PLAIN
        yield b.Answer(f"No hang shows in {focus.run}; its baseline {other} had one.", tone)
        yield from map(card, verdicts)
    detailed = cut(found, _MOST_HANGS, "stall in detail", "stalls in detail")
    for hang in detailed.shown:
        yield from _in_detail(hang, answered=bool(own) and hang is found[0])
    if rest := found[len(detailed.shown) :]:
        listed = cut(rest, _MOST_LISTED, "stall")
        rows = [(_when(one), words.answer(one), one.place) for one in listed.shown]
        table = b.Table(("time", "what", "line"), rows)
        yield b.Folded(count(len(rest), "more stall"), [table, *listed.note], listed.was_asked_for)
        yield from detailed.note
    for one in factors.about(store.cached(attributions), focus.run, found[0].run):
        yield from factors.blocks(one, factors.matrix(store, one))
    if own and verdicts:
        yield b.Heading("Checks")
        yield from map(card, verdicts)


def _tone(one: Hang) -> b.Tone:
    return b.Tone.BAD if one.state == State.HUNG else b.Tone.UNSURE


def _when(one: Hang) -> str:
    return f"{one.ts:%Y-%m-%d %H:%M:%S}" if one.ts else ""


def _answer(one: Hang) -> b.Answer:
    return b.Answer(f"{one.run}: {words.answer(one)}", _tone(one))


def _card(one: Hang, alike: Sequence[Hang] = ()) -> b.Card:
    listed = cut(alike, _MOST_LINES, "stall")
    others = [f"{other.run} (" + at(other.place) + ")" for other in listed.shown]
    rows = (row for row in words.rows(one) if row[0] != "Waits")  # they have a table
    return b.Card(
        b.Badge(one.state.value.upper(), _tone(one)),
        one.run,
        ", ".join(filter(None, (None if one.role == "unified" else one.role, _when(one)))),
        [],
        fields=[
            *cut_fields(rows, _MOST_LINES),
            ("Evidence", b.joined(one.evidence)),
            ("Next", words.next_step(one)),
            ("Likewise", Prose(", ").join(others)),
            ("Likewise", listed.left_out or ""),
        ],
        run=one.run,
    )


def _waits(one: Hang) -> Iterator[b.Block]:
    """The waits nearest the suspects come first."""
    if not one.waits:
        return
    suspects = set(one.suspects)
    waits = sorted(one.waits, key=lambda wait: not suspects & {*wait.ranks, *wait.awaited})
    listed = cut(waits, _MOST_WAITS, "wait")
    yield b.Heading("Who waits for whom")
    yield b.Table(
        ("waiting", "for", "in", "group", "called from", "evidence"),
        [_wait(wait, suspects) for wait in listed.shown],
    )
    yield from listed.note


def _in_detail(one: Hang, answered: bool) -> Iterator[b.Block]:
    """`answered` is true if the page has opened with this hang's answer."""
    from logscope.render.charts import ranks

    yield _card(one)._replace(sentences=[] if answered else [words.answer(one)])
    if rows := ranks.rows(one):
        yield b.Heading(
            "Ranks against time" + "; ◆ marks a rank's report" * any(f.ts for f in one.firings)
        )
        yield b.Chart("When each rank stood still", ranks.draw, rows)
    yield from _waits(one)
    if one.stacks:
        parting = "; the marked one is where they part" if one.stacks[1:] else ""
        yield b.Heading(
            f"{count(len(one.stacks), 'distinct stack')}, innermost frame first{parting}"
        )
        stacks = cut(one.telling_stacks, max(_MOST_GROUPS, 1 + len(one.suspect_stacks)), "stack")
        for group in stacks.shown:
            against = next((other for other in one.telling_stacks if other is not group), None)
            yield _stack(group, against, one.suspects)
        yield from stacks.note


def _wait(wait: Wait, suspects: set[int]) -> list[b.Cell]:
    def named(some: list[int]) -> b.Inline:
        return b.Marked(words.named(some)) if suspects >= set(some) else words.named(some)

    return [
        named(wait.ranks),
        named(wait.awaited) if wait.awaited else "no one known",
        f"{wait.op} #{wait.seq}",
        wait.group + (f" ({wait.description})" if wait.description else ""),
        wait.caller,
        wait.place._replace(note=""),
    ]


def _stack(group: StackGroup, against: StackGroup | None, suspects: list[int]) -> b.Card:
    """The marked frame is where it parts from the other group, counted from the outermost."""
    frames = group.frames
    parting = None
    if against:
        shared = len(commonprefix([frames[::-1], against.frames[::-1]]))
        parting = max(0, len(frames) - shared - 1)
    near = range(parting - 1, parting + 3) if parting is not None else ()
    telling = [at for at in range(len(frames)) if at < _MOST_FRAMES or at in near]
    order = [*telling, *sorted(set(range(len(frames))).difference(telling))]
    kept = cut(order, len(telling), "frame")
    lines: list[b.Inline] = []
    for depth, frame in enumerate(frames):
        if depth in kept.shown:
            lines.append(b.Marked(frame) if depth == parting else frame)
        elif lines[-1] != "…":
            lines.append("…")
    who = words.named(group.ranks) if group.ranks else count(group.size, "process", "processes")
    suspect = bool(group.ranks) and set(group.ranks) <= set(suspects)
    return b.Card(
        b.Badge(who, b.Tone.BAD if suspect else b.Tone.PLAIN),
        where(group),
        "",
        [],
        b.joined(lines, "\n"),
        [("Evidence", group.place), ("Frames", kept.left_out or "")],
    )


PRESENTATION = Presentation(find, blocks, COLUMNS, lambda found: records(found.hangs), page=page)
