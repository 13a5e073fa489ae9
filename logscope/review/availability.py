"""Which pages have nothing to show for a run."""

from logscope.analyses.incidents.activity import activity
from logscope.render.blocks import Absent
from logscope.review.contents import PAGES
from logscope.review.focus import Focus, baseline
from logscope.review.registry import ANALYSES
from logscope.runs.jobs import job_of
from logscope.store.snapshot import Snapshot


def is_empty(store: Snapshot, focus: Focus, title: str) -> bool:
    """Whether the page opens with an `Absent`. Only a page that may lack its input is begun."""
    if title == "Compare":
        return baseline(store, focus) is None
    analysis = ANALYSES.get(title.lower())
    if analysis is None or _inputs(store, focus).intersection(analysis.inputs):
        return False
    return isinstance(next(iter(PAGES[title](store, focus))), Absent)


def _inputs(store: Snapshot, focus: Focus) -> set[str]:
    arm = focus.arm(store)
    held = {
        "load": any(activity(store).last_work(boot.run, boot.boot_id) for boot in arm.boots),
        "job": len(job_of(store, arm.run_names[0]).runs) > 1,
    }
    return arm.kinds | {name for name, is_held in held.items() if is_held}
