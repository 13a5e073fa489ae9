"""What a probe recorded, as blocks."""

from collections.abc import Iterator

from logscope.analyses.probes import Probed
from logscope.evidence import Evidence
from logscope.render import blocks as b
from logscope.render.cutting import cut
from logscope.sentences.probes import SHOWN_RACES, evidence, findings, pair, remedy


def blocks(found: Probed, stored: bool = False) -> Iterator[b.Block]:
    """Only a recording that is `stored` has lines to cite."""
    tone = b.Tone.BAD if found.races or found.alarms else b.Tone.PLAIN
    yield from b.answered(findings(found) or ["The recording holds nothing."], tone)
    races = cut(found.races, SHOWN_RACES, "race")
    for race in races.shown:
        places = evidence(found, race) if stored else ()
        yield b.Card(
            b.Badge("RACE", b.Tone.BAD) if race.certain else b.Badge("POSSIBLE", b.Tone.UNSURE),
            f"{race.first_source} and {race.second_source}",
            "",
            [pair(race)],
            fields=[("Evidence", b.joined(places)), ("Remedy", remedy(race))],
        )
    if stored:
        yield from races.note
    elif races.left_out:
        yield b.Paragraph(f"{races.left_out.text} After an ingest, the table `races` has all.")
    if stored and found.alarms:
        yield b.Fields([("Evidence", Evidence(found.path, found.alarms[0].line_no, "first alarm"))])
