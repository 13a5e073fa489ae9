"""The cursor must accept and read exactly what the regex does."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from logscope_parsers.templates import Slot, Template
from logscope_parsers.templates.by_cursor import read_by_cursor
from logscope_parsers.templates.by_regex import read_by_regex

digits = st.text("0123456789", min_size=1, max_size=18)
VALUES = {
    "integer": digits,
    "decimal": st.one_of(digits, st.builds("{}.{}".format, digits, digits.map(lambda d: d[:9]))),
    "flag": st.sampled_from(["True", "False"]),
    "printed": st.text("0123456789.%naif-", min_size=1, max_size=26),
}
ODD = st.sampled_from(
    ["", "-1", "1.", ".5", "1.2.3", "1e5", "Tru", "Falsey", "７", "é", "1/", "1:"]
)


@st.composite
def cases(draw):
    kinds = draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4))
    leads = st.sampled_from([", a: ", ", gen throughput (token/s): ", " [", ","])
    slots = tuple(Slot(draw(leads), f"v{at}", kind) for at, kind in enumerate(kinds))
    template = Template(slots, draw(st.sampled_from(["", ", "])))

    def text():
        values = (draw(VALUES[slot.kind] if draw(st.integers(0, 9)) else ODD) for slot in slots)
        whole = "".join(s.lead + v for s, v in zip(slots, values, strict=True)) + template.end
        at = draw(st.integers(1, len(whole)))
        return draw(st.sampled_from([*[whole] * 5, whole[:at], f"{whole[:at]}x{whole[at + 1 :]}"]))

    return template, pl.Series([text() for _ in range(draw(st.integers(1, 6)))])


@given(cases())
def test_the_cursor_agrees_with_the_regex(case):
    (fits, values), (should_fit, expected) = read_by_cursor(*case), read_by_regex(*case)
    assert fits.to_list() == should_fit.to_list()
    assert values.rows() == expected.rows()
    assert values.schema == expected.schema


@given(st.integers(0, 10**13 - 1), st.integers(0, 99))
def test_a_decimal_is_the_float_that_its_text_gives(whole, cents):
    text = f"{whole}.{cents:02d}"
    template = Template((Slot("v: ", "v", "decimal"),), "")
    assert read_by_cursor(template, pl.Series([f"v: {text}"]))[1].item() == float(text)
