"""Lets a command take a dataclass of options, which typer cannot: it reads only the signature."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def unbundled(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer must see it: each field of a dataclass is a parameter of its own."""
    parameters = inspect.signature(command, eval_str=True).parameters.values()
    bundles: dict[str, Any] = {
        p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
    }
    spread = [
        one.replace(kind=one.KEYWORD_ONLY)
        for p in parameters
        for one in (
            inspect.signature(p.annotation).parameters.values() if p.name in bundles else [p]
        )
    ]

    @wraps(command)
    def call(**given: Any) -> None:
        for name, bundle in bundles.items():
            given[name] = bundle(**{field.name: given.pop(field.name) for field in fields(bundle)})
        command(**given)

    call.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in spread}
    return call
