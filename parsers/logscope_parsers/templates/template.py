"""How a template is declared, and the limits of its values."""

from typing import Literal, NamedTuple

# `printed` is a number kept as text, such as `3.10%` or `nan`.
Kind = Literal["integer", "decimal", "flag", "printed"]

MOST_DIGITS = 15  # a float holds this many exactly
PRINTED = "0123456789.%naif-"
MOST_PRINTED = 24


class Slot(NamedTuple):
    lead: str  # the text between the previous value and this one
    name: str
    kind: Kind


class Template(NamedTuple):
    """ASCII text with slots. What follows a slot must not start as a value does."""

    slots: tuple[Slot, ...]
    end: str
