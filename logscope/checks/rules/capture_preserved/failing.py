"""The ways in which capture-preserved fails."""

from logscope.analyses.capture import Capture, Samples, total
from logscope.checks.rules.capture_preserved.scope import Reason, Scope
from logscope.checks.verdict import Verdict
from logscope.evidence import Evidence
from logscope.prose import command
from logscope.runs.catalog import Boot
from logscope.wording import ranges, spans
from logscope_parsers.engines.engine import integer

_CLIFF_LINES = 3


def refute(scope: Scope) -> Verdict | None:
    return _graphs_off(scope) or _short_list(scope) or _lost_sizes(scope) or _eager_lines(scope)


def _graphs_off(scope: Scope) -> Verdict | None:
    had_full = scope.before and any(boot.graph_mode == "full" for boot in scope.before.boots)
    had_pieces = scope.before and scope.before.piecewise
    replayed = {row.boot_id for row in scope.now.rows if row.cuda_graph}
    for boot in scope.now.boots:
        downgraded = boot.configured_graph_mode == "full"
        # A line reports a replay for a piecewise graph too. A table or a trace tells them apart.
        in_pieces = boot.graph_mode == "piecewise" and scope.now.unit == "sample"
        if boot.boot_id in replayed and not in_pieces:
            continue
        if boot.graph_mode == "off":
            cause = boot.graphs_off_by or "turned off at start-up"
            reason = Reason.GRAPHS_DISABLED
            summary = f"CUDA graphs are disabled ({cause}), so every decode step runs eagerly."
            step = f"Remove {boot.graphs_off_by or 'what turned graphs off'}"
        elif boot.graph_mode == "piecewise" and (had_full or downgraded):
            how = "was downgraded at start-up" if downgraded else "changed"
            reason = Reason.PIECEWISE_ONLY
            summary = f"Full graphs are lost, because the graph mode {how} to piecewise."
            step = "Restore full graphs for decode (the cited line says why they were dropped)"
        elif in_pieces and boot.boot_id in replayed and not had_pieces:
            reason = Reason.PIECEWISE_ONLY
            summary = "Decode has no full graphs: each step runs eagerly between piecewise graphs."
            step = "Use full graphs for decode, or name a baseline that had piecewise ones too"
        else:
            continue
        return scope.verdict(
            reason,
            summary,
            _repeat(scope, step) + " Running eagerly can hide a bug without fixing it.",
            details=[
                _counts(scope, scope.eager, 1, scope.limit or 0),
                "The baseline had them disabled too."
                if scope.before and scope.before.disabled
                else "",
                scope.case.changed_settings(),
            ],
            evidence=[
                Evidence(boot.mode_path, boot.mode_line_no, "graph mode"),
                _first(scope.eager),
            ],
        )
    return None


def _short_list(scope: Scope) -> Verdict | None:
    limit = scope.limit or 0
    short = [boot for boot in scope.now.boots if 0 < (boot.captured_max_bs or 0) < limit]
    if not (short := [boot for boot in short if not scope.is_capped(boot)]):
        return None
    boot = min(short, key=lambda one: one.captured_max_bs or 0)
    ceiling = boot.captured_max_bs or 0
    lost = spans([(ceiling + 1, limit)])
    eager = [row for row in scope.eager if (row.batch_size or 0) > ceiling]
    now = "now " if scope.before and (scope.before.ceiling or 0) > ceiling else ""
    cause = f"The captured list ends at {ceiling}{_compared(scope, limit)}."
    step, flags = _restore(scope, boot, bool(now)), scope.flags(boot)
    budget = integer(flags.value("graph_token_budget"))
    if budget and budget // (boot.tokens_per_request or 1) == ceiling:
        cause += f" It was cut by {flags.name('graph_token_budget')}, which is {budget}."
        step = "Set " + flags.set_to_batch("graph_token_budget", limit, boot.tokens_per_request)
    elif _is_cut_by_pool(boot, ceiling, limit):
        setting = flags.name("max_running")
        cause += f" It was cut by {setting}, which is {boot.max_running or limit}."
        step = f"Raise {setting} to {limit} or more"
    return scope.verdict(
        Reason.CAPTURED_LIST_SHORT,
        f"Batch sizes {lost} {now}{'run' if eager else 'have no graph, and will run'} eagerly.",
        _repeat(scope, step),
        details=[_counts(scope, eager, ceiling + 1, limit), cause, scope.case.changed_settings()],
        evidence=[boot.captured_list, _first(eager or scope.eager)],
    )


def _compared(scope: Scope, limit: int) -> str:
    before, other = scope.before, scope.now.listed_ceiling or 0
    if before and (was := before.ceiling):
        if was >= limit:
            return f" (was {was})"
        if not before.open_ended:
            return f" (the baseline's fell short too, at {was})"
    return f" (another boot's ends at {other})" if other >= limit else ""


def _lost_sizes(scope: Scope) -> Verdict | None:
    """Without padding, only the listed sizes replay."""
    if scope.padded or not scope.before or not scope.limit:
        return None
    had = _covered(scope.before, scope.limit)
    for boot in scope.now.boots:
        if boot.captured_sizes and (lost := had - set(boot.captured_sizes)):
            return scope.verdict(
                Reason.SIZES_NOT_CAPTURED,
                f"Batch sizes {ranges(lost)} now run eagerly: they are not captured, and padding is off.",
                _repeat(scope, "Turn padding on or capture those sizes"),
                details=[scope.case.changed_settings()],
                evidence=[boot.captured_list, _first(scope.eager)],
            )
    return None


def _eager_lines(scope: Scope) -> Verdict | None:
    if not scope.eager:
        return None
    reason, eager, note = Reason.EAGER_SAMPLES, scope.eager, ""
    if scope.stray:
        cliff = [row for row in scope.eager if (row.batch_size or 0) > scope.reach]
        if total(cliff) >= _CLIFF_LINES:
            reason, eager = Reason.EAGER_CLIFF, cliff
            note = f"No size above {scope.reach} was seen captured, so these are no stray steps."
        elif failing := scope.rate.failing:
            eager = [
                row for row in scope.eager if failing[0] <= (row.batch_size or 0) <= failing[1]
            ]
            margin = scope.case.thresholds.eager_margin
            reason = Reason.EAGER_RATE_HIGH
            note = (
                f"Stray eager steps are legitimate with {scope.stray}, but not over {margin:.0%}. "
            )
            note += f"In all, {scope.rate_sentence()}"
        else:
            return None
    sizes = sorted({row.batch_size or 0 for row in eager})
    earlier = scope.in_scope(scope.before, False) if scope.before else []
    if earlier and not scope.stray:
        note = "The baseline ran eagerly in this range too."
    now = "now " if scope.before and not earlier else ""
    subject, verb = ("Batch size", "runs") if len(sizes) == 1 else ("Batch sizes", "run")
    listed = next((boot for boot in scope.now.boots if boot.captured_max_bs), None)
    if listed or sizes[0] <= scope.reach:
        step = _repeat(scope, "Find what keeps these steps out of their graph")
        step += " See what changed: " + command("diff")
    elif scope.reach and scope.now.boots:
        step = _repeat(scope, _restore(scope, scope.now.boots[0], bool(now)))
    else:
        step = _repeat(scope, "Turn graphs on")
    return scope.verdict(
        reason,
        f"{subject} {ranges(sizes)} {now}{verb} eagerly.",
        step,
        details=[_counts(scope, eager, sizes[0], sizes[-1]), note, scope.case.changed_settings()],
        evidence=[listed and listed.captured_list, _first(eager)],
    )


def _counts(scope: Scope, eager: list[Samples], low: int, high: int) -> str:
    """`214 of 214 samples at bs 17-32 ran eagerly, against 0 of 198 before.`"""

    def between(arm: Capture, *graphs: bool) -> int:
        rows = (row for flag in graphs for row in scope.in_scope(arm, flag))
        return total(row for row in rows if low <= (row.batch_size or 0) <= high)

    if not eager or not high:
        return ""
    text = f"{total(eager):,} of {scope.samples(between(scope.now, True, False))} "
    text += f"at bs {spans([(low, high)])} ran eagerly"
    if scope.before and (lines := between(scope.before, True, False)):
        text += f", against {between(scope.before, False):,} of {lines:,} before"
    return text + "."


def _covered(arm: Capture, limit: int) -> set[int]:
    if all(boot.padding is not False for boot in arm.boots):
        return set(range(1, min(limit, arm.ceiling or 0) + 1))
    return {size for boot in arm.boots for size in boot.captured_sizes or [] if size <= limit}


def _is_cut_by_pool(boot: Boot, ceiling: int, limit: int) -> bool:
    """The list is cut to the request pool, of which each attention rank has its share."""
    most = boot.max_running or limit
    shares = (most, most // (boot.dp_size or 1)) if boot.dp_attention else (most,)
    return any(
        share < limit and ceiling <= share + 1 < 2 * ceiling + 1 and share < ceiling + 8
        for share in shares
    )


def _restore(scope: Scope, boot: Boot, restore: bool) -> str:
    flags = scope.flags(boot)
    flag = flags.set_to_batch("graph_ceiling", scope.limit or 1, boot.tokens_per_request)
    return f"{'Restore' if restore else 'Set'} {flag}"


def _repeat(scope: Scope, step: str) -> str:
    return f"{step}, and repeat" + (f" at concurrency {scope.limit}." if scope.limit else ".")


def _first(eager: list[Samples]) -> Evidence | None:
    return eager[0].first(f"first eager, bs {eager[0].batch_size}") if eager else None
