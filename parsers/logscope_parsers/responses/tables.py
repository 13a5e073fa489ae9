"""Cuts a table into records. Commas, semicolons, tabs or Markdown's bars part its cells."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from logscope_parsers.deferred import re_compile
from logscope_parsers.reading.colours import uncoloured
from logscope_parsers.reading.lines import MAX_LINE_CHARS
from logscope_parsers.responses.experiments import is_total
from logscope_parsers.responses.records import TEXT_KEYS, Entry
from logscope_parsers.responses.response import Unreadable

BAR = "|"
JUDGED = frozenset({*TEXT_KEYS, "corrupt"})  # the columns that a response is judged by
_SEPARATORS = ",;\t"
_TITLE_LINES = 20  # that may stand above a header, unless it is Markdown's
_SYNONYMS = {"corrupted": "corrupt", "corrupt/trials": "corrupt", "corrupt_/_trials": "corrupt"}
_VARIABLE = re_compile(r"(SGLANG|SGL|VLLM|NCCL|CUDA|TORCH|PYTORCH|TRTLLM|TLLM|UCX)_(?!GRAPHS?$)\w+")
_RULE = re_compile(r"[\s|:+]*-[\s|:+-]*")
_BARS = re_compile(r"(?<!\\)\|")
_JIRA_HEADER = re_compile(r"(?:\|\|[^|]+){2,}\|\|")
_EMPHASIS = re_compile(r"(\*\*|\*|`)(.+)\1")


class Header(NamedTuple):
    line_no: int
    separator: str
    keys: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.keys))


def headers(lines: list[str], wanted: Callable[[str], bool] = lambda _: True) -> Iterator[Header]:
    """Every way to read one of a file's `wanted` lines as a header."""
    for at, line in enumerate(lines):
        if (at >= _TITLE_LINES and BAR not in line) or not wanted(line):
            continue
        if BAR in line and not _is_in_a_table(lines[max(0, at - 2) : at]):
            yield _header(at + 1, BAR, _markdown_cells(line))
        for separator in _SEPARATORS if at < _TITLE_LINES else ():
            yield _header(at + 1, separator, cells_of(line, separator))


def cells_of(line: str, separator: str) -> list[str]:
    if separator == BAR:
        return _markdown_cells(line)
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def _is_in_a_table(above: list[str]) -> bool:
    rows = [line for line in above if not _RULE.fullmatch(line)]
    return bool(rows) and BAR in rows[-1]


def _header(line_no: int, separator: str, cells: list[str]) -> Header:
    all_capitals = not any(cell.islower() or cell.istitle() for cell in cells)
    return Header(line_no, separator, [_key(cell, all_capitals) for cell in cells])


def key_of(cell: str) -> str:
    """The key of a heading that stands in the first column."""
    return _key(cell.strip(), False)


def _key(cell: str, all_capitals: bool) -> str:
    """A variable keeps its name, and any other column gets a snake_case one."""
    if _VARIABLE.fullmatch(cell) or (cell.isupper() and "_" in cell and not all_capitals):
        return cell
    key = re.sub(r"[\s-]+", "_", cell.lower().lstrip("-"))
    return _SYNONYMS.get(key, key)


def entries(lines: Iterable[str], header: Header) -> Iterator[Entry]:
    """The rows below the header."""
    body = islice(lines, header.line_no, None)
    rows = _markdown_rows(body, header) if header.separator == BAR else _csv_rows(body, header)
    for row in rows:
        if isinstance(row, Unreadable):
            yield row
        elif _is_data(row[1], header):
            yield _entry(*row, header.keys)


def _csv_rows(body: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]] | Unreadable]:
    csv.field_size_limit(MAX_LINE_CHARS)
    ended = (line + "\n" for line in body)
    reader = csv.reader(ended, delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        line_no = header.line_no + reader.line_num + 1
        try:
            yield line_no, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield Unreadable(line_no, f"the row is torn, or its quotes do not pair ({error})")


def _markdown_rows(body: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    for line_no, line in enumerate(body, header.line_no + 1):
        if _RULE.fullmatch(line):
            continue
        if BAR not in line:
            return
        yield line_no, _markdown_cells(line)


def _markdown_cells(line: str) -> list[str]:
    row = uncoloured(line).strip()
    if _JIRA_HEADER.fullmatch(row):
        row = row.replace(2 * BAR, BAR)
    inner = row.removeprefix(BAR).removesuffix(BAR)
    cells = (cell.strip() for cell in _BARS.split(inner))
    return [
        (found[2] if (found := _EMPHASIS.fullmatch(cell)) else cell).replace("\\|", BAR)
        for cell in cells
    ]


def _filled(cells: Collection[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if cell.strip() not in ("", "-")]


def _is_data(cells: list[str], header: Header) -> bool:
    """Whether a row is data, and not empty, a comment, a total or a repeated header."""
    keys, filled = header.keys, _filled(cells)
    if not filled:
        return False
    comment = filled == [0] and cells[0].startswith(("#", "```")) and keys[0] not in JUDGED
    has_text = any(keys[at] in TEXT_KEYS for at in filled if at < len(keys))
    total = is_total(cells[filled[0]]) and not has_text
    pairs = zip(cells, keys, strict=False)
    again = all(_key(cell.strip(), True).lower() == key.lower() for cell, key in pairs)
    return not (comment or total or again)


def _entry(line_no: int, cells: list[str], keys: list[str]) -> Entry:
    too_short = JUDGED.isdisjoint(keys[: len(cells)]) and not JUDGED.isdisjoint(keys)
    if too_short or _filled(cells[len(keys) :]):
        return Unreadable(line_no, f"the row has {len(cells)} cells, and the header {len(keys)}")
    return line_no, dict.fromkeys(keys, "") | dict(zip(keys, cells, strict=False))
