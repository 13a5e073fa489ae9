"""A place in the input that backs a claim."""

from typing import NamedTuple


class Evidence(NamedTuple):
    """A line of a log, or a row of a trace or dump, and what it shows."""

    path: str
    line_no: int
    note: str = ""
