"""Keeps a link's baseline when a later ingest changes the one that the checks would pick.

The address records the pick as `picked`, since `baseline` would make every check use that one run.
"""

from logscope.render.blocks import Answer, Block, Link
from logscope.review.focus import Focus, baseline
from logscope.runs.catalog import catalog
from logscope.store.snapshot import Snapshot
from logscope_app import stores, url
from logscope_app.controls import choosing


def record(focus: Focus) -> None:
    """Call it after the page is drawn, since the pick takes every check."""
    if not (focus.baseline or url.get("picked")) and (picked := stores.ask(_picked, focus)):
        url.put(picked=picked)


def restore(focus: Focus) -> tuple[Focus, list[Block]]:
    """If the pick has changed, name the recorded one as the baseline, and say so."""
    if not (recorded := url.get("picked")):
        return focus, []
    if focus.baseline or focus.alone:
        url.put(picked=None)
        return focus, []
    recorded = stores.ask(lambda store: catalog(store).current_name(recorded))
    if (picked := stores.ask(_picked, focus)) == recorded:
        return focus, []
    url.put(picked=None, baseline=recorded)
    said = f"This view was made with the baseline {recorded}, and keeps it. "
    link = Link(f"The automatic one is now {picked or 'none'}", {"baseline": ""})
    return choosing.focus(), [Answer([said, link, "."])]


def _picked(store: Snapshot, focus: Focus) -> str | None:
    """A baseline of several runs cannot be named in the address."""
    arm = baseline(store, focus)
    return str(arm) if arm and len(arm.selections) == 1 else None
