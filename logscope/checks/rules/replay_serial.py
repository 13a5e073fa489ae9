"""replay-serial: does every graph replay stay on one stream?"""

from functools import partial

from logscope.analyses.streams.losses import lost_calls, lost_work
from logscope.analyses.streams.replays import replays
from logscope.analyses.streams.traces import Trace
from logscope.checks.check import Case, Check
from logscope.checks.each_trace import NODE_LEVEL, Answer, Gap, incomplete, judge_traces
from logscope.checks.verdict import Outcome
from logscope.wording import count


def _judge(case: Case, trace: Trace) -> Answer:
    store = case.store.within(case.run.selections)
    found = replays(store, trace)
    numbers = {"graph_launches": found.launches, "forked": found.forked, "hidden": found.hidden}
    verdict = partial(case.verdict, numbers=numbers)
    seen = count(found.seen, "replay")
    if found.forked:
        return Answer(
            verdict(
                Outcome.FAIL,
                f"{found.forked:,} of {seen} ran on more than one stream (up to {found.most_streams}).",
                details=[
                    "A fork is a race only if its branches share memory, which no trace shows."
                ],
                evidence=[trace.at(found.line_no, "first launch that forks")],
                next_step="Turn multi-stream overlap off under capture (in SGLang, "
                "SGLANG_OPT_USE_MULTI_STREAM_OVERLAP=0), or look for shared addresses with "
                "`logscope probe graph`.",
            )
        )
    if not trace.launches:
        summary = "The trace has no host calls, so its kernels cannot be tied to graph launches."
        step = "Record again with CUDA API calls, and ingest the trace unfiltered."
        return Answer(verdict(Outcome.INCONCLUSIVE, summary, next_step=step), Gap.RECORDING)
    if not found.launches:
        summary = "No graph was launched in this trace, so there is no replay to judge."
        step = "Trace steps that replay a graph. Running eagerly can hide a bug without fixing it."
        return Answer(verdict(Outcome.INCONCLUSIVE, summary, next_step=step), Gap.MOOT)
    if not found.are_visible or not found.seen:
        launches = count(found.launches, "graph launch", "graph launches")
        cause = "This is a graph-level trace: it" if trace.graph_level else "The trace"
        return Answer(
            verdict(
                Outcome.INCONCLUSIVE,
                f"{cause} omits the kernels of {found.hidden:,} of {launches}, and so their streams.",
                evidence=[trace.at(found.line_no, "launch with no kernels")],
                next_step=NODE_LEVEL,
            ),
            Gap.RECORDING,
        )
    if lost := lost_work(store, trace) or lost_calls(store, trace):
        return incomplete(case, lost)
    late = f"The trace ends before the kernels of {count(found.hidden, 'more launch', 'more launches')}."
    return Answer(
        verdict(
            Outcome.PASS,
            f"{found.seen:,} of {seen} ran on one stream.",
            details=[late if found.hidden else None],
            evidence=[trace.at(found.line_no, "graph launch")],
            assumptions=["graphs that were not replayed here are like those that were"],
        )
    )


CHECK = Check(
    question="Does every graph replay stay on one stream?",
    reads=("trace",),
    judge=lambda case: judge_traces(case, partial(_judge, case)),
    compares=False,
    follows_server=False,
    named_only=True,
)
