"""What a trace shows of the order between streams, and between the GPU and the host.

`sweep` reads a process's ops once and picks the pairs to judge; `clocks` follows the edges, and
judges each pair. A trace has no addresses: races by address are found in `logscope_parsers.races`.
"""

from logscope.analyses.streams.order.answers import Effect, Order, Ordering, Pairs
from logscope.analyses.streams.order.clocks import VectorClocks
from logscope.analyses.streams.order.op import Op
from logscope.analyses.streams.order.sweep import Sweep
from logscope.analyses.streams.querying import Key, by_trace, joins_as_written, streamed
from logscope.analyses.streams.replays import replays
from logscope.analyses.streams.traces import Trace
from logscope.store.snapshot import Snapshot

__all__ = ["Effect", "Order", "Ordering", "Pairs", "ordering"]


def ordering(store: Snapshot, trace: Trace, switches: bool = False) -> Ordering:
    """Judging every change of stream as well takes longer, so it is done only if asked for."""
    return store.cached(_orderings, switches).get(trace.key) or Ordering()


def _orderings(store: Snapshot, switches: bool) -> dict[Key, Ordering]:
    known = {trace.key: trace for trace in store.fetch(Trace, "traces")}
    found = {
        key: Ordering(streams=1, usual_effect=Effect.NOTHING)
        for key in by_trace(store, dict, "trace_single_streams")
        if key in known and not known[key].error and not _hides_work(store, known[key])
    }
    sources = sorted(
        {key[0] for key, trace in known.items() if trace.gpu_rows and key not in found}
    )
    with joins_as_written(store):
        for key, ops in streamed(store, Op, "trace_order", sources=sources) if sources else ():
            if trace := known.get(key):
                sweep = Sweep(VectorClocks(trace.null_streams, trace.blocking_streams), switches)
                all_calls = trace.profiler == "nsight" and trace.launches > 0
                found[key] = sweep.run(ops, not trace.error, all_calls)
    return found


def _hides_work(store: Snapshot, trace: Trace) -> bool:
    return not trace.graph_level and replays(store, trace).hidden > 0
