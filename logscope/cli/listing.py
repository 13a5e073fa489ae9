"""The list of commands in the help."""

from typing import Any

from typer.core import TyperGroup

from logscope.cli.options import PANELS


class Listed(TyperGroup):
    """By panel, each with the whole of its first sentence. typer's plain help cuts that short."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = {panel: [] for panel in (*PANELS, "Commands")}
        for name, command in sorted(self.commands.items()):
            panel = getattr(command, "rich_help_panel", None) or "Commands"
            panels[panel].append((name, command.get_short_help_str(limit=200)))
        for panel, rows in panels.items():
            if rows:
                with formatter.section(panel):
                    formatter.write_dl(rows)
