"""Prints. Data goes to stdout; progress and warnings go to stderr."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

from logscope.render import tables
from logscope.render.escaping import one_line, printable
from logscope.render.text import BLANK, Line, Styled, table


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show(lines: Iterable[Line]) -> None:
    """On a terminal, in colour and wrapped. In a pipe, one plain line each, for grep."""
    if not sys.stdout.isatty():
        encoding = sys.stdout.encoding or "utf-8"
        for line in lines:
            print(str(line).encode(encoding, "backslashreplace").decode(encoding))
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False)
    for line in lines:
        words = (Styled(word, "") if isinstance(word, str) else word for word in line.words)
        text = Text.assemble(*((one_line(word.text), word.style) for word in words))
        if line.hang is None or text.cell_len <= console.width:
            console.print(text, soft_wrap=True)
            continue
        lead, rest = text[: line.hang], text[line.hang :]
        for piece in rest.wrap(console, max(20, console.width - line.hang)):
            piece.rstrip()
            console.print(lead + piece, soft_wrap=True)
            lead = Text(" " * line.hang)


def show_blocks(blocks: Iterable[Iterable[Line]]) -> None:
    """With a blank line between them."""
    show(line for at, block in enumerate(blocks) for line in ([BLANK, *block] if at else block))


def show_rows(
    format: str,
    header: Sequence[str],
    rows: Sequence[Mapping[str, object]],
    text: Callable[[], None] | None = None,
) -> None:
    """Print rows in the format asked for. `text` prints a better answer than the plain table."""
    values = [[row[name] for name in header] for row in rows]
    if format == "json":
        print(tables.to_json(rows))
    elif format == "csv":
        print(tables.to_csv(header, values))
    elif format == "markdown":
        print(tables.to_markdown(header, values))
    elif text:
        text()
    else:
        show(table(header, values))
