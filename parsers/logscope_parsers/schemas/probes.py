"""Tables filled from the recordings of probes."""

from logscope_parsers.schemas.table import Table

TABLES: tuple[Table, ...] = ()
