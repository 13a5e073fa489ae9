"""What the load showed, in words."""

from logscope.probes.server.driver import LoadResult
from logscope.render import blocks as b
from logscope.wording import count, listing


def findings(result: LoadResult) -> list[str]:
    """Sentences, the answer first."""
    levels = result.levels
    trials, corrupt = sum(len(x.trials) for x in levels), sum(len(x.corrupt) for x in levels)
    stalled, failed = sum(x.stalled for x in levels), sum(x.failed for x in levels)
    at = listing(str(level.concurrency) for level in levels if level.trials)
    kind = "visibly corrupt" if result.free_text else "corrupt"
    answer = f"{corrupt:,} of {count(trials, 'conversation')} {kind}, at concurrency {at}."
    words = [answer if trials else "No conversation was completed."]
    if result.example:
        words.append(f"For example {result.example}.")
    if stalled or failed:
        words.append(
            f"{count(stalled, 'request')} stalled and {failed:,} failed. "
            f"Most often: {result.commonest_error}."
        )
    if cycle := result.cycle:
        words.append(f"The calls ran {count(cycle.cycles, 'time')}.")
        words += [
            f"{count(n, 'call')} failed at {error}." for error, n in cycle.failures.most_common(3)
        ]
        if rarer := sum(n for _, n in cycle.failures.most_common()[3:]):
            words.append(f"{count(rarer, 'call')} failed in other ways.")
    if result.stopped:
        words.append(f"It ended early: {result.stopped}. What was collected is kept.")
    if result.damaged_alone:
        words.append(
            "Asked alone, the model got no known answer right, and its free text was damaged too: "
            "the fault, if it is not the model's own, needs no load."
        )
    elif result.free_text and trials:
        words.append(
            "Asked alone, the model got no known answer right, so free text was used, "
            "in which much damage does not show."
        )
    elif result.kept:
        calls = (
            count(result.kept_tool_calls, "tool call") if result.kept_tool_calls else "no tool call"
        )
        words.append(
            f"Used the {count(result.kept, 'question')} that it got right alone, {calls} among them."
        )
    return words


def blocks(result: LoadResult) -> list[b.Block]:
    rows = [
        (x.concurrency, len(x.trials), len(x.corrupt), x.stalled, x.failed) for x in result.levels
    ]
    sweep = b.Table(["concurrency", "trials", "corrupt", "stalled", "failed"], rows)
    return [*b.answered(findings(result)), *([sweep] if len(rows) > 1 else [])]
