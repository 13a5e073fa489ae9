"""Tables filled from stack dumps and records of collectives."""

from logscope_parsers.schemas.table import Table

TABLES: tuple[Table, ...] = ()
