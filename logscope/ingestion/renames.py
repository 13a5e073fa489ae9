"""Notices the runs that a commit renames, and keeps their former names so that links still open."""

import polars as pl

from logscope.store.dimensions import FORMER_NAMES, SPANS
from logscope.store.transaction import Transaction

_PLACE = ("source_id", "tag", "first_line")


def record_renames(transaction: Transaction, old_spans: pl.DataFrame) -> list[str]:
    """Bring `former_names` up to date with the new spans, and return a warning for each rename."""
    spans = transaction.read(SPANS).drop_nulls("run")
    names = set(spans["run"].unique())
    renamed = _renamed(old_spans.drop_nulls("run"), spans)
    before = {}
    if transaction.manifest.files(FORMER_NAMES.name):
        before = dict(transaction.read(FORMER_NAMES).select("name", "run").iter_rows())
    followed = {name: renamed.get(run, run) for name, run in before.items()} | renamed
    former = {name: run for name, run in followed.items() if run in names and name not in names}
    if former != before:
        transaction.replace(FORMER_NAMES, [{"name": n, "run": run} for n, run in former.items()])
    return [
        f"The run {old} is now called {new}; "
        + ("its old name now means another run." if old in names else "links to it still open.")
        for old, new in renamed.items()
    ]


def _renamed(old_spans: pl.DataFrame, spans: pl.DataFrame) -> dict[str, str]:
    """The new name of each run of which no line has kept its name. A split run follows its first boot."""
    unchanged = old_spans.join(spans, [*_PLACE, "run"], "semi").select("run")
    changed = old_spans.join(unchanged, "run", "anti")
    if changed.is_empty():
        return {}
    # A file that was read again has another id, and is known by its path.
    ids = spans.group_by("path").agg(new_id=pl.col("source_id").max())
    is_kept = pl.col("source_id").is_in(spans["source_id"].implode())
    changed = changed.join(ids, "path", "left").with_columns(
        source_id=pl.when(is_kept).then("source_id").otherwise("new_id")
    )
    successors = changed.sort("first_line").join_asof(
        spans.select(*_PLACE, new="run").sort("first_line"),
        on="first_line",
        by=["source_id", "tag"],
        check_sortedness=False,
    )
    renamed = (
        successors.drop_nulls("new")
        .filter((pl.col("new") != pl.col("run")).all().over("run"))
        .sort("boot_id", *_PLACE, nulls_last=True)
        .unique("run", keep="first", maintain_order=True)
    )
    return dict(renamed.select("run", "new").iter_rows())
