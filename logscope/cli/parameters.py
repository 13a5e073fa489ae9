"""Makes a click command of a function whose parameters are `Annotated[type, Option(...)]`.

A parameter that is a dataclass stands for its fields, so that commands can share options. typer
cannot do that, and the pydantic that it imports would add a fifth to the cost of `verify`.
"""

import inspect
import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin

import click

_INTERRUPTED = 130  # click would exit with 1, which a CI job reads as FAIL


class Option:
    """With no flags, the flag is the parameter's name. `settings` are those of `click.Option`."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags, self.settings = flags, settings


class Argument(NamedTuple):
    metavar: str
    help: str


class Subcommands(NamedTuple):
    """A command that only holds others."""

    help: str
    commands: list[click.Command]


def as_command(function: Callable[..., None], name: str = "", **context: Any) -> click.Command:
    """The function's docstring is the help. `context` holds settings of `click.Context`."""
    own = inspect.signature(function, eval_str=True).parameters.values()
    bundles: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    spread = [
        one
        for p in own
        for one in (
            inspect.signature(p.annotation).parameters.values() if p.name in bundles else [p]
        )
    ]

    def call(**given: Any) -> None:
        given = {k: list(v) or None if isinstance(v, tuple) else v for k, v in given.items()}
        for key, bundle in bundles.items():
            given[key] = bundle(**{field.name: given.pop(field.name) for field in fields(bundle)})
        try:
            function(**given)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)

    parameters = list(map(_parameter, spread))
    return click.Command(name or function.__name__, context, call, parameters, function.__doc__)


def _parameter(parameter: inspect.Parameter) -> click.Parameter:
    kind, declared = get_args(parameter.annotation)
    if isinstance(kind, UnionType):
        [kind] = set(get_args(kind)) - {NoneType}
    if repeats := get_origin(kind) is list:
        [kind] = get_args(kind)
    settings: dict[str, Any] = {
        "type": _type(kind),
        "required": parameter.default is parameter.empty,
    }
    if parameter.default not in (None, parameter.empty):
        settings["default"] = getattr(parameter.default, "value", parameter.default)
    if isinstance(declared, Argument):
        shown = declared.metavar if settings["required"] else f"[{declared.metavar}]"
        settings |= {"metavar": shown + "..." * repeats, "nargs": -1 if repeats else 1}
        return click.Argument([parameter.name], help=declared.help, **settings)
    flags = declared.flags or ["--" + parameter.name.replace("_", "-")]
    settings |= {"is_flag": True} if kind is bool else {"multiple": repeats, "show_default": True}
    return click.Option([*flags, parameter.name], **settings | declared.settings)


def _type(kind: type) -> object:
    if issubclass(kind, Enum):
        return click.Choice(kind, case_sensitive=False)
    return click.Path(readable=False, path_type=Path) if kind is Path else kind
