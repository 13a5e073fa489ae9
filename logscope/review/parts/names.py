"""How models and other runs are named on a page."""

from logscope.render.blocks import Inline, Link, Words, joined
from logscope.render.cutting import cut

_MOST_LINKS = 12


def model_name(path: str) -> str:
    """Hugging Face's cache keeps a model in `models--OWNER--NAME/snapshots/HASH`."""
    return path.partition("/snapshots/")[0].rstrip("/").rpartition("/")[2].rpartition("--")[2]


def run_link(run: str, page: str | None = None) -> Link:
    """It opens this page, or another, on that run and its own baseline."""
    return Link(run, {**({"page": page} if page else {}), "run": run, "baseline": ""})


def run_links(lead: str, runs: list[str]) -> Words:
    """Links that open this page on other runs; the newest, if there are many."""
    newest, left_out, _ = cut(runs[::-1], _MOST_LINKS, "run")
    more: list[Inline] = [" ", left_out] if left_out else []
    return [lead, *joined([run_link(run) for run in reversed(newest)]), ".", *more]
