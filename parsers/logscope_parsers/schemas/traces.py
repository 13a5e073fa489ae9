"""Tables filled from GPU traces."""

from logscope_parsers.schemas.table import Table

TABLES: tuple[Table, ...] = ()
