"""A few stored rows by their place, read from only the files that hold them."""

from typing import Any

from logscope.store import views
from logscope.store.snapshot import Snapshot


def excerpt(store: Snapshot, table: str, source_id: int, first: int, last: int) -> list[Any]:
    """The rows of a fact table between two positions, as stored: `line_no` is the position."""
    parts = store.rows(
        """SELECT DISTINCT path FROM parts WHERE table_name = $table AND source_id = $source
           AND last_line >= $first AND first_line <= $last""",
        table=table,
        source=source_id,
        first=first,
        last=last,
    )
    if not parts:
        return []
    relation = views.scan(store.folder.locate(part.path) for part in parts)
    return store.rows(
        f"""FROM {relation} WHERE source_id = {source_id:d}
            AND line_no BETWEEN {first:d} AND {last:d} ORDER BY line_no"""
    )
