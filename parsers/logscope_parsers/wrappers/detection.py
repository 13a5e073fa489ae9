"""Tells a wrapper from text that only looks like one, by what follows it."""

from functools import cache

import polars as pl

from logscope_parsers.registry import GLUED_PREFIX
from logscope_parsers.wrappers import known, timestamps
from logscope_parsers.wrappers.envelopes import OPENING
from logscope_parsers.wrappers.wrapper import Wrapper

UNAMBIGUOUS = "|".join(wrapper.whole for wrapper in known.UNAMBIGUOUS)
# The starts of untimed lines that only a server or its libraries write.
RECORDS = r"(?:Decode|Prefill) batch[,. ]|Traceback \(most recent call last\)"
_UNTIMED = (
    rf"{RECORDS}|\([A-Za-z][^=]*=[0-9]+[ )]|\[rank[0-9]+\]:|\[{timestamps.CLOCK}[] ]|INFO:  "
    r"|[A-Za-z0-9_.-]+:[0-9]+:[0-9]+ \[[0-9]+\] |\[[EWI][0-9]{3,4} |\[TensorRT-LLM\]"
    r"|Process [0-9]+: |Thread [0-9x]+"
)
# Indented JSON with no such field is a value, such as an argument in a pod's description.
_CARRIES_A_LINE = r'(?i)"\W?(?:log|message|msg|line|body|content|text\w*)" ?:'
# These wrappers need no record after them, if nearly every line has one of a few such prefixes.
_PROVEN_BY_FREQUENCY = (known.SRUN, known.COMPOSE)


def _any(*wrappers: Wrapper) -> str:
    return "(?:" + "|".join(wrapper.proof or wrapper.whole for wrapper in wrappers) + ")"


@cache
def _following_pattern(kind: str | None) -> str:
    line = f"{_any(*known.LABELS, *known.CLOCKS[:1])}*(?:{GLUED_PREFIX}|{_UNTIMED}|{UNAMBIGUOUS}|{OPENING})"
    return {
        "time": timestamps.ISO.pattern,
        "stamped": GLUED_PREFIX,
        "line": line,
        "paste": f"{_any(*known.PASTES, known.INDENT)}*{line}",
    }[kind or "line"]


def has_wrapper(bodies: pl.Series) -> bool:
    """polars keeps 32 compiled patterns for a thread, and the formats would push this large one out
    at every piece. The streaming engine has threads of its own, where it stays."""
    found = bodies.to_frame().lazy().select(pl.first().str.contains(_any_wrapper()).any())
    return bool(found.collect(engine="streaming").item())


@cache
def _any_wrapper() -> str:
    """A regex that matches at least one line of any text that has a known wrapper."""
    kinds: dict[str | None, list[Wrapper]] = {}
    for wrapper in known.AMBIGUOUS:
        kinds.setdefault(wrapper.then, []).append(wrapper)
    proofs = "|".join(
        f"{_any(*wrappers)}(?:{_following_pattern(kind)})" for kind, wrappers in kinds.items()
    )
    return f"^(?:{UNAMBIGUOUS}|{OPENING}|{_any(*_PROVEN_BY_FREQUENCY)}|{proofs})"


def proven_heads(wrapper: Wrapper, lines: pl.DataFrame) -> pl.Series | None:
    """The prefix of each line that truly has this ambiguous wrapper; None if no line has it."""
    body = lines.get_column("body")
    heads = body.str.extract(f"^{wrapper.whole}", 0)
    if heads.null_count() == len(heads):
        return None
    proven = body.str.strip_prefix(heads).str.contains(f"^(?:{_following_pattern(wrapper.then)})")
    if wrapper.proof:
        proven &= body.str.contains(f"^{wrapper.proof}")
    if wrapper is known.INDENT:
        proven &= ~body.str.contains(rf"^\s*{OPENING}") | body.str.contains(_CARRIES_A_LINE)
    if not proven.any():
        return _on_all_lines(heads, lines) if wrapper in _PROVEN_BY_FREQUENCY else None
    if proven.all(ignore_nulls=False):
        return heads
    writer = [name for name in ("piece", "tag") if name in lines.columns]
    head, is_proven = pl.col("head"), pl.col("proven")
    lines = lines.select(*writer, "body", head=heads, proven=proven.fill_null(False))
    breaks = head.is_null() & ~pl.col("body").is_in(["", "--"])
    lines = lines.with_columns(run=breaks.cum_sum().over(writer))
    if wrapper is known.INDENT:  # what lies deeper than the log's own lines is their indentation
        least = head.filter(is_proven).min().over(*writer, "run")
        return lines.select(pl.when(pl.col("body").str.starts_with(least)).then(least)).to_series()
    usual = (is_proven.any() & (head.is_not_null().mean() > 0.5)).over(writer)
    return lines.select(
        pl.when(usual | is_proven.any().over(*writer, "run")).then(head)
    ).to_series()


def _on_all_lines(heads: pl.Series, lines: pl.DataFrame) -> pl.Series:
    head = pl.col("head")
    usual = (head.is_not_null().mean() > 0.9) & (head.count() > 4 * head.n_unique())
    return lines.select("piece", head=heads).select(pl.when(usual.over("piece")).then(head))["head"]
