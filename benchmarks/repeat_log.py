"""Makes a large log of a real one, which keeps its rates of start-ups, errors and other records.

Each copy is a day later than the one before, and has other seeds, ports, pids and counts. Exact
copies would flatter whatever parses equal lines once, and ingest would count them only once.
"""

import random
import re
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import xopen

# A date ahead of a time, as SGLang, vLLM and glog write it, or the last three of five or more digits.
_VARYING = re.compile(
    rb"((?:\b\d\d-|(?<=\b[IWEF])\d\d)\d\d(?=[ T]\d\d:\d\d:\d\d))|(?<=\d\d)(?<!\.\d\d)(\d{3})(?!\d)"
)
_FIRST_DAY = date(2001, 1, 1)


def repeat(log: Path, target: Path, size: int) -> None:
    """Write copies of `log` to `target`, until it has at least `size` bytes."""
    with xopen.xopen(log, "rb") as file:
        text = file.read().removesuffix(b"\n") + b"\n"
    parts = _VARYING.split(text)
    with target.open("wb") as out:
        for number in range(-(-size // len(text))):
            out.write(b"".join(_copy(parts, number)))


def _copy(parts: list[bytes], number: int) -> Iterator[bytes]:
    day = (_FIRST_DAY + timedelta(days=number % 365)).strftime("%m-%d").encode()
    endings = random.Random(number).sample(range(1000), 1000)
    for at in range(0, len(parts) - 1, 3):
        text, old_day, ending = parts[at : at + 3]
        yield text
        if old_day:
            yield day if b"-" in old_day else day.replace(b"-", b"")
        else:
            yield b"%03d" % endings[int(ending)]
    yield parts[-1]
