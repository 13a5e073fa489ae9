"""Regular expressions that are compiled at their first use.

A command needs few of the hundreds that its modules declare, and compiling them all would be a
tenth of the cost of diagnosing a small log. Call a pattern's own methods: `re.sub(PATTERN, ...)`
takes only a compiled one.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, AnyStr, cast

if TYPE_CHECKING:
    import re

    import regex


class _Deferred:
    def __init__(self, module: str, pattern: str | bytes, flags: int) -> None:
        self._module, self.pattern, self._flags = module, pattern, flags

    def __getattr__(self, name: str) -> Any:
        """Python calls this once for each name, and then finds the value on the instance."""
        if name.startswith("_"):
            raise AttributeError(name)
        compiled = import_module(self._module).compile(self.pattern, self._flags)
        setattr(self, name, value := getattr(compiled, name))
        return value


def re_compile(pattern: AnyStr, flags: int = 0) -> "re.Pattern[AnyStr]":
    return cast("re.Pattern[AnyStr]", _Deferred("re", pattern, flags))


def regex_compile(pattern: AnyStr, flags: int = 0) -> "regex.Pattern[AnyStr]":
    return cast("regex.Pattern[AnyStr]", _Deferred("regex", pattern, flags))
