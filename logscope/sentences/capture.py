"""An arm's graph use, in words."""

from typing import TYPE_CHECKING

from logscope.analyses.capture import Capture, step_time, total
from logscope.wording import count, duration, spans

if TYPE_CHECKING:
    from logscope.analyses.metrics.passes import Passes


def exact_totals(passes: "Passes") -> str:
    return (
        f"The metrics count every decode pass, of any batch size: {passes.captured:,} of "
        f"{passes.total:,} replayed a graph, and {passes.eager:,} ran eagerly."
    )


def findings(one: Capture) -> list[str]:
    """The answer in a few sentences, the main one first."""
    captured, eager, unknown = (
        [row for row in one.rows if row.cuda_graph is flag] for flag in (True, False, None)
    )
    if one.passes and not (one.rows or one.boots):
        return [exact_totals(one.passes), "The server's log would give the batch sizes."]
    if not one.rows:
        tally = "No decode samples" + ("." if one.boots else ": no server here decodes.")
    elif captured or eager:
        tally = (
            f"{total(captured):,} of {count(total(captured + eager), one.unit)} replayed a graph."
        )
    else:
        tally = f"{count(total(unknown), one.unit)} with no graph flag: the ratio is unknown."
    said = [f"Graphs are disabled. {tally}" if one.disabled else tally]
    if one.passes:
        said.append(exact_totals(one.passes))
    if one.piecewise and captured:
        said.append("The graphs are piecewise, so each step runs eagerly between them.")
    if ceiling := one.ceiling:
        basis = (
            "the captured list"
            if one.listed_ceiling
            else "the largest size seen captured; no list was logged"
        )
        unseen = one.unseen(ceiling)
        said.append(
            f"The ceiling is {ceiling} ({basis})."
            + (f" Never seen: {spans(unseen)}." if unseen else "")
        )
    if above := one.above_ceiling:
        share = total(above) / total(one.rows)
        text = f"Above the ceiling: {count(total(above), one.unit)} ({share:.0%})"
        slow, fast = step_time(row for row in above if not row.cuda_graph), step_time(captured)
        if slow and fast:
            text += f", where a step takes {duration(slow)} against {duration(fast)} in a graph"
            text += f" ({slow / fast:.1f}x)"
        said.append(text + ".")
    return said
