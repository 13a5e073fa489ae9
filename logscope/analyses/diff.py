"""What differs between two runs."""

from collections.abc import Sequence

from logscope.analyses.corruption.rates import rate
from logscope.analyses.platforms import KEYS, fact_of, platforms
from logscope.analyses.throughput.results import results
from logscope.runs.catalog import Arm, catalog
from logscope.runs.settings import Difference, align, brief, differences, is_identity
from logscope.store.snapshot import Snapshot


def diff(store: Snapshot, a: str, b: str) -> list[Difference]:
    """What they ran on, the size that each really captured, their settings and their clients' load."""
    return [*diffs(store, [(a, b)])[0], *_client_concurrency(store, a, b)]


def ignored(store: Snapshot, a: str, b: str) -> list[Difference]:
    """The differences that `diff` leaves out, since they only tell launches apart."""
    known = catalog(store)
    values = align([known.config(known.arm(name)) for name in (a, b)])
    return [
        Difference(key, one, other)
        for key, (one, other) in values.items()
        if one != other and is_identity(key)
    ]


def _client_concurrency(store: Snapshot, *names: str) -> list[Difference]:
    """The levels that responses and benchmark results state, if both runs have some."""

    def levels(arm: Arm) -> str:
        benchmarked = (result.max_concurrency for result in results(store, arm))
        stated = {*rate(store, arm).by_concurrency, *filter(None, benchmarked)}
        return ", ".join(map(str, sorted(stated)))

    one, other = (levels(catalog(store).arm(name)) for name in names)
    return [Difference("client_concurrency", one, other)] if one and other and one != other else []


def diffs(store: Snapshot, pairs: Sequence[tuple[str, str]]) -> list[list[Difference]]:
    """`diff` for each pair, less the load. The files that state what the runs ran on are searched once."""
    known = catalog(store)
    arms = [(known.arm(a), known.arm(b)) for a, b in pairs]
    runs = {run for pair in arms for arm in pair for run in arm.run_names}
    facts = platforms(store, runs) if runs else {}
    found = []
    for pair in arms:
        settings = differences(*map(known.config, pair))
        stated = {fact_of(one.key) for one in settings if None not in one}
        ran_on = [
            Difference(key, *(_fact(facts, arm, key) for arm in pair))
            for key in KEYS
            if key not in stated
        ]
        changed = [one for one in ran_on if None not in one and one.a != one.b]
        found.append([*changed, *_captured(*pair), *settings])
    return found


def is_another_release(found: Sequence[Difference]) -> bool:
    """Whether the version or the image differs. Each release has settings that the other lacks."""
    return any(fact_of(one.key) in ("version", "image") for one in found if None not in one)


def _fact(facts: dict[str, dict[str, str]], arm: Arm, key: str) -> str | None:
    return ", ".join(sorted({facts[run].get(key, "") for run in arm.run_names} - {""})) or None


def _captured(*arms: Arm) -> list[Difference]:
    one, other = (max((boot.captured_max_bs or 0 for boot in arm.boots), default=0) for arm in arms)
    differ = one and other and one != other
    return [Difference("captured_max_bs", str(one), str(other))] if differ else []


def conflicts(store: Snapshot, names: list[str]) -> list[str]:
    """Settings of these runs for which sources state different values, in words."""
    return store.select(
        _conflict,
        "SELECT DISTINCT run, key, value, origin, overrides FROM configs "
        "WHERE overrides IS NOT NULL AND list_contains($runs, run) ORDER BY ALL",
        runs=catalog(store).arm(names).run_names,
    )


def _conflict(run: str, key: str, value: str, origin: str, overrides: str) -> str:
    return f"in {run}, {key} is {brief(value)} ({origin}), not {overrides}."
