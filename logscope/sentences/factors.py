"""Failure against config, in words."""

from collections.abc import Iterable, Iterator

from logscope.analyses.factors.values import Attribution, Condition, Strength, Suspect, Tally
from logscope.prose import code
from logscope.runs.settings import brief
from logscope.wording import count, listing

_WHERE_TO_STATE = "in a run.toml or with " + code("ingest --set") + "."


def answer(one: Attribution) -> str:
    failure = one.measure.failure + (" at this rate" if one.background else "")
    if not one.clean:
        quiet = any(not short.tally.failures for short in one.short)
        why = "the quiet runs were too short" if quiet else "no run is free of it"
        return f"{failure} cannot be tied to a setting yet: {why}."
    if one.unexplained:
        return (
            f"{failure} is not explained by the logged settings: {_names(one.unexplained)} "
            f"shared all that the failing runs share, and did not fail."
        )
    together = " together" if len(one.required) > 1 else ""
    needs = f"{failure} needs {_all(one.required_conditions)}{together}"
    rest = _beyond_required(one)
    if not rest:
        return f"{needs}."
    options = _any(map(_all, rest), one.more_explanations)
    if one.required:
        return f"{needs}, and perhaps {options}."
    if len(rest) == 1:
        return f"{failure} may need {options}: a lead, not yet shown."
    return f"{failure} may need {options}: these runs cannot tell which."


def next_step(one: Attribution) -> str:
    """The experiment that would teach the most."""
    enough = one.measure.amount(one.needed)
    if one.unexplained:
        return (
            f"State what else differed in {_names(one.unexplained)} (variables, versions, load) "
            + _WHERE_TO_STATE
        )
    if one.experiment and one.experiment.changes:
        changes = _all(one.experiment.changes)
        return f"Run {one.experiment.base} with {changes} and nothing else changed, for {enough}."
    leads = [suspect for suspect in one.suspects if suspect.strength == Strength.LEAD]
    for lead in leads:
        if lead.presumed:
            key = lead.conditions[0].key
            return f"State {key} for {listing(lead.presumed)}, " + _WHERE_TO_STATE
        if not lead.pair:
            change = _all(lead.conditions)
            return f"Run {one.failing[-1].run} changing only {change}, for {enough}."
    if short := next((short for short in one.short if short.changes), None):
        if short.tally.failures:
            read = f"Read the flagged responses of {short.tally.run}"
            return read + ", and set " + code("corrupt") + " in each."
        return f"Run {short.tally.run} for {enough} in all."
    pairs = [s.pair for s in one.suspects if s.pair and s.strength != Strength.REPLICATED]
    if thinnest := max(pairs, key=lambda pair: pair.p, default=None):
        return f"Repeat {thinnest.failed.run} and {thinnest.clean.run}, the thinnest pair."
    if not one.clean:
        return f"Run {one.failing[-1].run} with one setting changed, for {enough}."
    return ""


def rows(one: Attribution) -> Iterator[tuple[str, str]]:
    """What supports the answer, each sentence with a label."""
    others = [suspect for suspect in one.suspects if suspect not in one.required]
    yield from (("Needed", _suspect(one, suspect)) for suspect in one.required)
    yield from (("Lead", _suspect(one, suspect)) for suspect in others)
    if low := one.background:
        rates = listing(_tally(one, tally) for tally in low)
        yield "Background", f"Counted as clean, since they fail far less often: {rates}."
    yield from (("Too short", text) for text in _short(one))
    yield from (("Unclear", text) for text in _unclear(one))
    if one.not_required:
        yield "Ruled out", f"{listing(one.not_required, 12)}: it fails at two values of each."
    if keys := one.presumably_not_required:
        yield "Ruled out", f"{listing(keys, 12)}, assuming unset where not logged."
    if one.changes_rate:
        yield (
            "Rate",
            f"It fails at two values of each, but the rate follows {listing(one.changes_rate)}.",
        )
    shown = {condition.key for suspect in one.suspects for condition in suspect.conditions}
    shown.update(one.not_required, one.presumably_not_required)
    groups = [keys for keys in one.confounded if not shown.issuperset(keys)]
    yield from (("Together", f"{listing(keys)} only varied together.") for keys in groups)
    if keys := one.never_varied:
        yield "Untested", f"Never varied, so not cleared: {listing(_telling_first(keys), 6)}."
    if keys := one.partly_logged:
        yield "Assumes", f"No difference where a run does not log {listing(keys, 3)}."
    if keys := one.identities:
        yield "Ignored", f"What only tells launches apart: {listing(keys)}."
    if step := next_step(one):
        yield "Next", step


def _suspect(one: Attribution, suspect: Suspect) -> str:
    conditions = suspect.conditions
    text = _all(conditions) + (", only varied together" if len(conditions) > 1 else "")
    if suspect.strength == Strength.REPLICATED:
        runs = count(len(one.failing) + len(one.clean), "run")
        return f"{text}: replicated across {runs} (p = {suspect.p:.2g})."
    if pair := suspect.pair:
        weak = "unreplicated" if pair.p <= one.measure.alpha else "could be chance"
        text += (
            f": {_tally(one, pair.failed)}, {_tally(one, pair.clean)} (p = {pair.p:.2g}, {weak})"
        )
    else:
        text += f": {_names(suspect.clean)} did not fail without it, but differed in more"
    if suspect.strength == Strength.LEAD and suspect.presumed:
        text += f", assuming it is unset in {listing(suspect.presumed)}"
    return text + "."


def _short(one: Attribution) -> Iterator[str]:
    for tally, changes in (short for short in one.short if not short.tally.failures):
        lead = f", with {_all(changes, 3)}, is a lead" if changes else " shows nothing"
        yield f"{_tally(one, tally)}{lead}: a clean run takes {one.measure.amount(one.needed)}."


def _unclear(one: Attribution) -> Iterator[str]:
    for tally, changes in (short for short in one.short if short.tally.failures):
        changed = f", with {_all(changes, 3)}" if changes else ""
        yield f"{_tally(one, tally)}{changed}: it may be this failure, or a healthy model's slips."


def _beyond_required(one: Attribution) -> list[tuple[Condition, ...]]:
    required = set(one.required_conditions)
    rest = (tuple(c for c in conditions if c not in required) for conditions in one.explanations)
    return [conditions for conditions in rest if conditions]


def _telling_first(keys: list[str]) -> list[str]:
    """Of hundreds of settings, those that most often matter."""
    words = ("dtype", "graph", "backend", "overlap", "quant", "specul", "_size")
    return sorted(keys, key=lambda key: [word not in key.lower() for word in words])


def _tally(one: Attribution, tally: Tally) -> str:
    return f"{tally.run} {tally.failures:,} in {one.measure.amount(tally.exposure)}"


def _names(tallies: Iterable[Tally]) -> str:
    return listing(tally.run for tally in tallies)


def _all(conditions: Iterable[Condition], most: int = 6) -> str:
    return listing((str(c._replace(value=brief(c.value))) for c in conditions), most)


def _any(options: Iterable[str], more: bool) -> str:
    words = list(options)
    return ", or ".join([*words[:3], "others"] if more or len(words) > 4 else words)
