"""What to run when more load would settle a verdict."""

from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot


def more_load(
    store: Snapshot,
    arm: Arm,
    concurrency: int | None = None,
    trials: int | None = None,
    minutes: float | None = None,
) -> str:
    """A sentence, for a verdict's next step, on driving the arm's server that much."""
    amounts = [
        f"at concurrency {concurrency}" if concurrency else "",
        f"for {trials:,} more trials" if trials else "",
        f"for {minutes:,.0f} more minutes" if minutes else "",
    ]
    return " ".join(["Drive the server", *filter(None, amounts)]) + ", then ingest again."
