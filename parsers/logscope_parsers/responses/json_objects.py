"""The objects of a JSON text that may be torn: one a line, indented, glued, or in a list."""

import json
from collections.abc import Iterator

from logscope_parsers.deferred import re_compile
from logscope_parsers.errors import BadInput
from logscope_parsers.responses.records import Entry, in_lower_case
from logscope_parsers.responses.response import Unreadable

_MOST_FAULTS = 100  # each costs a pass over the text
_DECODER = json.JSONDecoder(strict=False)  # takes NaN, and control characters in strings
_NEXT = re_compile(r"[^\s,\[\]`]")
_ESCAPED_SURROGATE = re_compile(r"\\u[dD]")
_SURROGATE = re_compile("[\ud800-\udfff]")


def objects(text: str, line_no: int = 1, position: int = 0) -> Iterator[Entry]:
    """Yield the objects from `position` on, skipping faults. The text starts at `line_no`."""
    counted = faults = 0
    while found := _NEXT.search(text, position):
        start = found.start()
        line_no += text.count("\n", counted, start)
        counted = start
        try:
            record, position = _DECODER.raw_decode(text, start)
            if type(record) is not dict:
                raise ValueError("it is not an object")
            if _ESCAPED_SURROGATE.search(text, start, position):
                # Half of a pair becomes U+FFFD, as a bad byte would.
                record = json.loads(
                    _SURROGATE.sub("\ufffd", json.dumps(record, ensure_ascii=False))
                )
            yield line_no, in_lower_case(record)
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", str(error)).removesuffix(" at").removesuffix(" starting")
            yield Unreadable(line_no, f"the JSON is torn or invalid ({why[:80]})")
            faults += 1
            indent = text[text.rfind("\n", 0, start) + 1 : start]
            position = text.find("\n" + ("" if indent.strip() else indent) + "{", start)
            if position < 0:
                return
            if faults > _MOST_FAULTS:
                raise BadInput(f"over {_MOST_FAULTS} of its records are not JSON") from None
