"""The list of commands in the help."""

import click

from logscope.cli.options import PANELS


class Listed(click.Group):
    """By panel, each with the whole of its first sentence. click's own help cuts that short."""

    def __init__(self, name: str, help: str) -> None:
        super().__init__(name, help=help)
        self.panels: dict[str, str] = {}  # by command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        panels: dict[str, list[tuple[str, str]]] = {panel: [] for panel in (*PANELS, "Commands")}
        for name, command in sorted(self.commands.items()):
            row = name, command.get_short_help_str(limit=200)
            panels[self.panels.get(name, "Commands")].append(row)
        for panel, rows in panels.items():
            if rows:
                with formatter.section(panel):
                    formatter.write_dl(rows)
