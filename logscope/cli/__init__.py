"""The command line. A command is a module of `commands` or an analysis, and is imported when needed."""

import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

import click

from logscope import __version__
from logscope.cli import commands
from logscope.cli.analyses import command_of
from logscope.cli.listing import Listed
from logscope.cli.options import ANALYSE
from logscope.cli.output import warn
from logscope.cli.parameters import Subcommands, as_command
from logscope.errors import LogscopeError, debugging
from logscope.prose import command
from logscope.review.registry import ANALYSES, PATHS

_HELP = """Find out why an LLM inference server hung, returned garbage or slowed down, and prove the fix.

Start with `logscope demo`, or `logscope ingest ./logs`.

Exit codes: 0 done or PASS, 1 FAIL, 2 bad usage or unusable input, 3 INCONCLUSIVE.
"""
_USAGE_ERROR = 2
_ASK_THE_STORE = ("report", "verify", *(k for k, v in ANALYSES.items() if PATHS not in v.options))


def _command_names() -> list[str]:
    return [*(module.name for module in pkgutil.iter_modules(commands.__path__)), *ANALYSES]


def build(only: str | None = None) -> click.Group:
    """A module gives its `PANEL` of the help, and `command`: a function, or its `Subcommands`."""
    app = Listed("logscope", _HELP)
    click.version_option(__version__, message="logscope %(version)s", help="Print the version.")(
        app
    )
    for name in [only] if only else _command_names():
        if name in ANALYSES:
            declared, app.panels[name] = command_of(name), ANALYSE
        else:
            module = importlib.import_module(f"{commands.__name__}.{name}")
            declared, app.panels[name] = module.command, module.PANEL
        if isinstance(declared, Subcommands):
            app.add_command(group := Listed(name, declared.help))
            group.commands = {str(one.name): one for one in declared.commands}
        else:
            app.add_command(as_command(declared, name))
    return app


def _point_to_ingest(words: Sequence[str]) -> None:
    """`diagnose` takes paths, so a newcomer expects that the other questions do too."""
    if len(words) > 1 and words[0] in _ASK_THE_STORE and os.path.exists(words[1]):
        warn(f"{words[0]} reads the store, not files. First run: {command('ingest', words[1])}")


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    app = build(words[0] if words and words[0] in _command_names() else None)
    try:
        app(words, prog_name="logscope")
    except SystemExit as stop:
        if stop.code == _USAGE_ERROR:
            _point_to_ingest(words)
        raise
    except LogscopeError as error:
        warn(f"logscope: {error}")
        _point_to_ingest(words)
        sys.exit(_USAGE_ERROR)
    except Exception as error:
        # Python's own exit code would be 1, which a CI job reads as FAIL.
        if debugging():
            raise
        warn(f"logscope: internal error: {error!r}. Set LOGSCOPE_DEBUG=1 to see where.")
        sys.exit(_USAGE_ERROR)
