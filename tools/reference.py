"""Writes the reference pages from the help texts and the schemas: python -m tools.reference"""

import inspect
from collections.abc import Iterator
from pathlib import Path

from logscope.checks import rules
from logscope.checks.each_trace import Gap
from logscope.checks.verdict import CommonReason, Outcome
from logscope.cli import build
from logscope.store.tables import TABLES
from logscope.store.views import JOINED, SQL_TYPES, documented
from logscope_parsers.schemas.table import EXTRA, ITEM, PLACE
from tools.failures_page import failures_page

DOCS = Path(__file__).parents[1] / "docs"
_GENERATED = "<!-- Written by `python -m tools.reference`. Edit the help texts or the schemas. -->"
_COMMANDS = f"""{_GENERATED}

# Commands

Data goes to stdout; progress and warnings go to stderr. Exit codes: 0 done or PASS, 1 FAIL,
2 bad usage or unusable input, 3 INCONCLUSIVE. These options follow a command's name:
"""
_TABLES = f"""{_GENERATED}

# Tables

These are the tables that `logscope sql` and `Store.sql` can query. Null means unknown. What is listed
here is only ever added to, and a name never changes its type or meaning. Any other table or column
is logscope's own bookkeeping, and may change.

Every table but `runs`, `boots`, `configs` and `sources` has these columns (`lines` lacks the
last two):
"""
_COMMON = {
    "--store DIR": "A folder or an `s3://` address. Default: `$LOGSCOPE_STORE`, else `./.logscope`.",
    "--format": "`table` for people or `json`; some commands add `csv`, `markdown` or `junit`.",
    "--since TIME, --until TIME": "Only this stretch of time, as the logs print it: `2026-09-30 09:15`.",
}


def commands(group=None, above: str = "") -> Iterator[tuple[str, object]]:
    """Every command, by the words that call it."""
    group = group or build()
    for name, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from commands(command, f"{above}{name} ")
        else:
            yield above + name, command


def _table(header: tuple[str, ...], rows) -> list[str]:
    lines = (
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in (header, *rows)
    )
    head, *body = lines
    return [head, "|" + "---|" * len(header), *body, ""]


def commands_page() -> str:
    out = [_COMMANDS]
    out += _table(("Option", "Meaning"), ((f"`{flag}`", text) for flag, text in _COMMON.items()))
    for name, command in commands():
        text, _, example = inspect.cleandoc(command.help).partition("Example:")
        out += [f"## {name}", "", text.strip(), "", f"    {example.strip()}", ""]
        common = [
            p.opts[0]
            for p in command.params
            if p.opts[0] in ("--store", "--format", "--since", "--until")
        ]
        own = [p for p in command.params if p.opts[0] not in common and p.opts[0] != "--help"]
        if own:
            out += _table(
                ("Argument", "Meaning"), ((f"`{_spelled(p)}`", p.help or "") for p in own)
            )
        if common:
            out += ["Also takes " + ", ".join(f"`{flag}`" for flag in common) + ".", ""]
        if name == "verify":
            out += _table(
                ("Check", "Question"), ((f"`{n}`", rules.load(n).question) for n in rules.names())
            )
            out += ["A verdict's `reason` is one of these codes:", "", *_reasons()]
    return "\n".join(out)


def _reasons() -> list[str]:
    owners = {f"`{name}`": rules.load(name).reasons for name in rules.names()}
    owners |= {"Any check of traces": Gap, "Any check": CommonReason}
    rows = (
        (owner, *(", ".join(f"`{r}`" for r in reasons if r.outcome == one) for one in Outcome))
        for owner, reasons in owners.items()
    )
    return _table(("Check", *Outcome), rows)


def _spelled(parameter) -> str:
    if not parameter.opts[0].startswith("-"):
        return parameter.metavar.replace("[", "").replace("]", "")
    return " ".join(filter(None, (", ".join(parameter.opts), parameter.metavar)))


def tables_page() -> str:
    shared = (*JOINED, *PLACE, ITEM, EXTRA)

    def described(columns) -> list[str]:
        return _table(
            ("Column", "Type", "Meaning"),
            ((f"`{c.name}`", SQL_TYPES[c.type], c.doc) for c in columns),
        )

    out = [_TABLES, *described(shared)]
    for table in TABLES.values():
        if table.public:
            own = [c for c in documented(table) if table.kind == "dimension" or c not in shared]
            out += [f"## {table.name}", "", f"One row per {table.grain}.", "", *described(own)]
    return "\n".join(out)


def pages() -> dict[Path, str]:
    return {
        DOCS / "commands.md": commands_page(),
        DOCS / "tables.md": tables_page(),
        DOCS / "failures.md": failures_page(),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
