"""Corrupt responses, of which the server's log shows nothing."""

from collections.abc import Iterator

from logscope.analyses.corruption import against_config, rates
from logscope.analyses.corruption.onsets import Onset, clean_start, onsets
from logscope.analyses.corruption.rates import NOISE_FLOOR, Rate, rate
from logscope.analyses.factors.designs import CONCURRENCY
from logscope.analyses.incidents.events import Event, measured
from logscope.analyses.incidents.signatures import Role
from logscope.runs.catalog import Arm
from logscope.sentences import factors
from logscope.sentences.corruption import detectors, server_then, tally
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase


def events(store: Snapshot, arm: Arm) -> Iterator[Event]:
    if not (found := rate(store, arm)).corrupt:
        return
    if found.is_within_noise():
        role: Role = "symptom" if (found.share or 0) > NOISE_FLOOR else "note"
        yield _event("possibly-corrupt-output", found, role)
        return
    onset = store.whole.cached(_onsets).get(str(arm))
    answer, needs = store.whole.cached(_attributed).get(str(arm), (None, []))
    clean_responses = clean_start(store, found)
    if CONCURRENCY in needs and any(map(phrase("graph_setting").search, needs)):
        name = "corrupt-under-graphs"
    else:
        name = "corrupt-after-clean-start" if clean_responses else "corrupt-output"
    yield _event(
        name,
        found,
        server_then=onset and server_then(onset),
        like_nan=_suggests_nan(found),
        clean_responses=clean_responses,
        factors=answer,
        needs=needs,
    )


def _event(name: str, found: Rate, role: Role | None = None, **values: object) -> Event:
    return measured(
        name,
        str(found.arm),
        (example.evidence for example in found.examples[:3]),
        found.examples[0].ts,
        role=role,
        quote=next((example.quote for example in found.examples if example.quote), ""),
        tally=tally(found),
        detectors=detectors(found),
        **values,
    )


def _suggests_nan(found: Rate) -> bool:
    """NaN logits make a model pick token 0 each time, which is `!` or is never shown."""
    bangs = any("!" * 8 in (example.quote or "") for example in found.examples)
    return bangs or "silent_tokens" in found.by_detector


def _onsets(store: Snapshot) -> dict[str, Onset]:
    return onsets(store, rates(store))


def _attributed(store: Snapshot) -> dict[str, tuple[str, list[str]]]:
    """For each failing run that has a clean one to compare: the answer, and the settings needed."""
    found: dict[str, tuple[str, list[str]]] = {}
    for one in against_config(store, rates(store)):
        if one.clean:
            said = factors.answer(one), [condition.key for condition in one.required_conditions]
            found |= {failed.run: said for failed in one.failing}
    return found
