"""Tables filled from model responses and benchmark results."""

from logscope_parsers.schemas.table import Table

TABLES: tuple[Table, ...] = ()
