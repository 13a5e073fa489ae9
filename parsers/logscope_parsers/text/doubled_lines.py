"""Finds the second copies in the log of a logger with two handlers, which writes each line twice."""

import polars as pl

_TIMED = r"[0-9]:[0-9]{2}:[0-9]{2}"
_ACCESS = " HTTP/"  # the web server has a logger of its own
_FEWEST_PAIRS = 5  # ranks without a label rightly write a few equal lines
_LEAST_SHARE = 0.9  # of the timed lines that stand beside their equal
_SAMPLED_LINES = 2_000


def second_copies(lines: pl.DataFrame) -> pl.Series | None:
    """Which lines are the second of a pair, in pieces where nearly all timed lines are doubled."""
    if not _may_be_doubled(lines):
        return None
    timed, paired, again = pl.col("timed"), pl.col("paired"), pl.col("again")
    at = pl.int_range(pl.len())
    first = pl.when(~again).then(at).forward_fill()
    found = _with_pairs(lines).with_columns(second=(at - first) % 2 == 1)
    is_doubled = (paired.sum() >= _LEAST_SHARE * timed.sum()) & (
        (paired & ~again).sum() >= _FEWEST_PAIRS
    )
    copies = found.select(is_doubled.over("piece") & timed & pl.col("second")).to_series()
    return copies if copies.any() else None


def _may_be_doubled(lines: pl.DataFrame) -> bool:
    """A quick test that spares an ordinary log the search. One piece shows it at its end."""
    pieces, bodies = lines.get_column("piece"), lines.get_column("body")
    if pieces.first() == pieces.last():
        bodies = bodies.tail(_SAMPLED_LINES)
    if bodies.filter(bodies == bodies.shift()).n_unique() < _FEWEST_PAIRS:
        return False
    if pieces.first() != pieces.last() or lines.height < 10 * _SAMPLED_LINES:
        return True
    sample = _with_pairs(lines.tail(_SAMPLED_LINES))
    return bool(sample["paired"].sum() * 2 >= sample["timed"].sum())


def _with_pairs(lines: pl.DataFrame) -> pl.DataFrame:
    """`again` is a line that equals the one before, and `paired` a timed line beside its equal."""
    body, again = pl.col("body"), pl.col("again")
    same = (pl.col(name) == pl.col(name).shift() for name in ("piece", "tag", "body"))
    return lines.select(
        "piece",
        again=pl.all_horizontal(same).fill_null(False),
        timed=body.str.contains(_TIMED) & ~body.str.contains(_ACCESS, literal=True),
    ).with_columns(paired=pl.col("timed") & (again | again.shift(-1, fill_value=False)))
