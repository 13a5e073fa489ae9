"""Every table of the store, by name."""

from logscope.rollups.tables import ROLLUPS
from logscope.store.dimensions import DIMENSIONS
from logscope.store.grouping_index import GROUPING_INDEX
from logscope_parsers.schemas import FACTS
from logscope_parsers.schemas.table import Table

TABLES: dict[str, Table] = {
    table.name: table for table in (*DIMENSIONS, *GROUPING_INDEX, *FACTS.values(), *ROLLUPS)
}


END = 1 << 62  # a line number beyond the last of any source
