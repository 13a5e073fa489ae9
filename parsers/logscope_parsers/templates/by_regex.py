"""Reads a template with one regex. It is the plain statement of what `by_cursor` must give."""

import polars as pl

from logscope_parsers.templates.template import MOST_DIGITS, MOST_PRINTED, PRINTED, Kind, Template

_PATTERNS: dict[Kind, str] = {
    "integer": f"[0-9]{{1,{MOST_DIGITS}}}",
    "decimal": r"[0-9]+(?:\.[0-9]+)?",
    "flag": "True|False",
    "printed": f"[{PRINTED}]{{1,{MOST_PRINTED}}}",
}


def read_by_regex(template: Template, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    pattern = "".join(f"{pl.escape_regex(s.lead)}({_PATTERNS[s.kind]})" for s in template.slots)
    found = texts.str.extract_groups(f"^{pattern}{pl.escape_regex(template.end)}$").struct.unnest()
    values = [_typed(pl.nth(at), s.kind).alias(s.name) for at, s in enumerate(template.slots)]
    typed = found.select(values)
    fits = typed.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    return fits, typed.filter(fits)


def _typed(text: pl.Expr, kind: Kind) -> pl.Expr:
    if kind == "decimal":
        digits = text.str.len_bytes() - text.str.contains_any(["."])
        return pl.when(digits <= MOST_DIGITS).then(text.cast(pl.Float64))
    return {"integer": text.cast(pl.Int64), "flag": text == "True", "printed": text}[kind]
