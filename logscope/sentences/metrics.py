"""Sentences about what the metrics add to a bottleneck."""

from collections.abc import Sequence

from logscope.analyses.bottleneck.measurements import Measurements
from logscope.analyses.metrics.gpus import SlowGpu
from logscope.analyses.metrics.latencies import Distribution
from logscope.analyses.metrics.meanings import Histogram
from logscope.analyses.metrics.servers import Server
from logscope.prose import cite
from logscope.wording import duration
from logscope_parsers.schemas.metrics import FROM_FILE_DATE, FROM_NAME

_LATENCIES = {
    Histogram.QUEUE_TIME: "queue time",
    Histogram.TTFT: "first token",
    Histogram.INTER_TOKEN: "between tokens",
}
LATENCY_HEADER = ("server", "measured", "count", "mean", "p50", "p99")


def latency_row(one: Distribution) -> tuple[str | int, ...]:
    times = ("" if s is None else duration(s) for s in (one.mean_s, one.p50_s, one.p99_s))
    return one.server, _LATENCIES[one.latency], one.events, *times


def slow_gpu(one: SlowGpu) -> str:
    facts = [f"was throttled ({one.reason})"] if one.reason else []
    if one.usual_mhz and one.clock_mhz:
        facts.append(f"ran at {one.clock_mhz:,.0f} MHz, against a usual {one.usual_mhz:,.0f}")
    return f"GPU {one.gpu} {' and '.join(facts)}: " + cite(one.place._replace(note="")) + "."


def timing(measured: Measurements) -> str:
    """Where the scrapes' times came from, if they had none of their own."""
    return " ".join(dict.fromkeys(filter(None, map(_timing, measured.servers))))


def _timing(server: Server) -> str:
    origins: Sequence[str] = [scrape.first.time_from for scrape in server.scrapes]
    dated_by = "date" if FROM_FILE_DATE in origins else "name" if FROM_NAME in origins else None
    said = (
        f"A scrape has no time of its own, so it is dated by its file's {dated_by}."
        if dated_by
        else ""
    )
    if len(server.scrapes) == 1:
        said += " A single scrape shows one instant, and totals since the server started."
    elif not server.is_timed:
        said += " Those times are too close to be real, so only the scrapes' order counts."
    return said.strip()
