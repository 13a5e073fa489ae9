"""Rows as JSON, CSV and Markdown."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal

from logscope.render.escaping import markdown, spreadsheet
from logscope.render.text import cell


def to_json(document: object) -> str:
    """Strict JSON in ASCII, so that no terminal obeys what a log held."""
    return json.dumps(_plain(document), indent=1, allow_nan=False)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow("" if value is None else spreadsheet(str(value)) for value in row)
    return out.getvalue().removesuffix("\n")


def to_markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head, *body = (
        "| " + " | ".join(markdown(cell(v)) for v in row) + " |" for row in (header, *rows)
    )
    return "\n".join([head, "|" + "---|" * len(header), *body])
