"""What all charts share: colours, size, and the two forms in which they leave."""

from datetime import datetime, timedelta
from typing import Any

import altair as alt

from logscope.labels import PARTS_OF_NAMES, contrasted
from logscope.render.blocks import Drawing, Rows
from logscope.render.escaping import one_line

# Okabe and Ito's palette, which the colour-blind can tell apart. Each shows on white and on black.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = (
    "#1f83c3",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
)
GREY = "#8a8f98"
INK = "currentColor"  # the page's text colour, in either theme
MOST_POINTS = 5000
STATIC_WIDTH = 950
LABEL_CHARS = 44  # a phone's line holds this many


# Altair checks each object against its schema as it is made, which is most of a page's time.
alt.utils.schemapi.disable_debug_mode()

_EPOCH = datetime(1970, 1, 1)
_TEXT = {"labelColor": INK, "titleColor": INK, "labelFontSize": 13, "titleFontSize": 13}
_CONFIG = {
    "background": "transparent",
    "font": "Source Sans, Arial, sans-serif",
    "view": {"stroke": None, "continuousWidth": STATIC_WIDTH},
    "axis": {
        **_TEXT,
        "titleFontWeight": "normal",
        "gridColor": GREY,
        "gridOpacity": 0.2,
        "domainColor": GREY,
        "tickColor": GREY,
        "labelLimit": 260,
        "labelSeparation": 4,
        "titlePadding": 12,
    },
    # A report is laid out in one font and may be read in a wider one, so labels get room to spare.
    "legend": {
        **_TEXT,
        "columnPadding": 30,
        "orient": "top",
        "title": None,
        "labelLimit": 320,
        "symbolOpacity": 1,
    },
    "title": {"color": INK, "anchor": "start", "fontSize": 14, "fontWeight": 600, "limit": 700},
    "text": {"color": INK, "fontSize": 13},
}


def base(rows: Rows) -> Any:
    """A chart of these rows. Altair would copy a list of them at every step, but not a tuple."""
    return alt.Chart({"values": tuple(rows)})


def colours(field: str, by_value: dict[str, str], rows: Rows) -> Any:
    """A colour for each value of the field, with only those that occur in the legend."""
    present = {row.get(field) for row in rows}
    shown = {value: colour for value, colour in by_value.items() if value in present}
    scale = alt.Scale(domain=list(shown), range=list(shown.values()))
    return alt.Color(f"{field}:N", scale=scale, title=None)


def relabelled(rows: Rows, field: str, most: int = LABEL_CHARS) -> Rows:
    """The rows, with the field's long names shortened to the parts that tell them apart."""
    labels = contrasted((row[field] for row in rows if row.get(field)), most, PARTS_OF_NAMES)
    return [row | {field: labels[row[field]]} if row.get(field) else row for row in rows]


def specification(draw: Drawing, rows: Rows) -> dict[str, Any]:
    """Vega-Lite."""
    fitted = {"type": "fit-x", "contains": "padding"}
    rows = [{k: one_line(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows]
    spec = draw(rows).to_dict(validate=False)
    datasets = {name: list(values) for name, values in spec["datasets"].items()}
    return {**spec, "datasets": datasets, "config": _CONFIG, "autosize": fitted}


def svg(draw: Drawing, rows: Rows) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(specification(draw, rows), allowed_base_urls=[])


def millis(time: datetime) -> float:
    """A log's time has no zone. Drawn as UTC, it reads the same in every browser."""
    return (time - _EPOCH) / timedelta(milliseconds=1)


def from_millis(number: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=number)


def time_axis(field: str, start: float, end: float, labels: bool = True) -> Any:
    hours = (end - start) / 3.6e6
    shape = "%H:%M:%S" if hours < 0.125 else "%H:%M" if hours < 24 else "%m-%d %H:%M"
    margin = max((end - start) / 100, 1000)
    ends = [f"{from_millis(at):%Y-%m-%dT%H:%M:%S}Z" for at in (start - margin, end + margin)]
    return alt.X(
        f"{field}:T",
        scale=alt.Scale(type="utc", domain=ends),
        axis=alt.Axis(format=shape, labels=labels, ticks=labels, tickCount=8, grid=True),
        title=None,
    )


def whole_axis(**options: Any) -> Any:
    """For counts. On a range of one or two, Vega puts ticks at halves despite `tickMinStep`."""
    label = "datum.value % 1 ? '' : datum.label"
    return alt.Axis(tickMinStep=1, format=",d", labelExpr=label, **options)
