"""The checks, a module each. One is imported only when it is needed, to keep `verify` quick."""

import importlib
import pkgutil
from functools import cache

from logscope.checks.check import Check
from logscope.errors import unknown


@cache
def names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def guards() -> tuple[str, ...]:
    """The checks that join every bare `verify`, which takes only a FAIL or a warning from them."""
    return (
        "accuracy-preserved",
        "latency-preserved",
        "server-healthy",
    )


def canonical(name: str) -> str:
    spelled = name.lower().replace("_", "-")
    if spelled not in names():
        raise unknown("check", name, names())
    return spelled


def load(name: str) -> Check:
    check: Check = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").CHECK
    return check
