"""How a table is declared. Plain data, so that a query never has to import polars."""

from typing import Literal, NamedTuple

# "line" is an int64 that holds a line number; views renumber it for newest-first files.
ColumnType = Literal[
    "bool", "int32", "int64", "line", "float", "text", "time", "ints", "texts", "times"
]


class Column(NamedTuple):
    """A column. Once released, its name never changes type or meaning.

    One that is not public is logscope's own bookkeeping, which a later release may drop.
    """

    name: str
    type: ColumnType
    doc: str
    public: bool = True


class Table(NamedTuple):
    """A stored table. `grain` completes the phrase "one row per"."""

    name: str
    grain: str
    columns: tuple[Column, ...]
    kind: Literal["fact", "rollup", "dimension"] = "fact"
    public: bool = True
    version: int = 1
    identity: tuple[str, ...] = ()  # rows of one run that agree in these are one record
    optional: tuple[str, ...] = ()  # a copy of a record that lacks one of these takes another's

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


PLACE = (
    Column("source_id", "int32", "The input file; see `sources`."),
    Column("line_no", "line", "Its first line as by `grep -n`, or its row in a trace or dump."),
    Column("ts", "time", "When, on the clock of the run's first server log."),
    Column("tag", "text", "The wrapper's name for the writer (pod, service), else empty."),
    Column("rank", "text", "The rank label as printed, such as `DP1 TP4` or `rank3`."),
)
ITEM = Column("item", "int32", "0, unless one line holds several records.")
DIGEST = Column("digest", "int64", "A hash of every field of a result, to tell a repeat.", False)
EXTRA = Column("extra", "text", "Fields that have no column, as a JSON object.")


def fact(name: str, grain: str, *columns: Column, public: bool = True) -> Table:
    """Declare a table of records. Facts name their source and line, never a boot, run or path."""
    return Table(name, grain, (*PLACE, ITEM, *columns, EXTRA), public=public)
