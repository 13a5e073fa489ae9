"""Reads printed Python objects, which are neither JSON nor literals, without evaluating them."""

from collections.abc import Iterator

from logscope_parsers.deferred import regex_compile

_STRING = r"""'(?:[^'\\]++|\\.?)*+(?:'|$)|"(?:[^"\\]++|\\.?)*+(?:"|$)"""
# An enum prints as <Mode.X: 2>; any other angle bracket is ordinary text.
_TOKEN = regex_compile(rf"{_STRING}|<[\w.]++: [^<>]{{0,80}}>|[()\[\]{{}},]| (?=[A-Za-z_]\w*+=)")
_NESTING = regex_compile(rf"{_STRING}|[()\[\]{{}}]")
_KEY = regex_compile(r"""\s*(?:([A-Za-z_]\w*+)=|['"]([^'"]{1,200})['"]:\s*)""")
_OPENER = regex_compile(r"[\w.]*+[(\[{]")
_QUOTED = regex_compile(_STRING)
_MAX_DEPTH = 8


def value_end(text: str, start: int) -> int | None:
    """Where the quoted or bracketed value at `start` ends; None if it is a bare word."""
    if quoted := _QUOTED.match(text, start):
        return quoted.end()
    if not _OPENER.match(text, start):
        return None
    depth = 0
    for token in _NESTING.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0:
            return token.end()
    return len(text)


def fields(text: str) -> dict[str, str]:
    """The fields of `Name(k=v, ...)`, `{'k': v, ...}` or a bare `k=v k=v`, as text.

    Nested objects get dotted keys, and strings lose their quotes. If the text was cut inside its
    brackets, the last field is left out, since its value may be incomplete.
    """
    return dict(_fields(text.strip(), "", 0))


def _fields(text: str, prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for item in _items(text):
        if not (key := _KEY.match(item)):
            continue
        name, value = prefix + (key[1] or key[2]), item[key.end() :].strip()
        opener = _OPENER.match(value)
        if opener and depth < _MAX_DEPTH and _KEY.match(value, opener.end()):
            yield from _fields(value, f"{name}.", depth + 1)
        else:
            yield name, unquote(value)


def _items(text: str) -> Iterator[str]:
    opener = _OPENER.match(text)
    start = opener.end() if opener else 0
    depth = 0
    for token in _TOKEN.finditer(text, start):
        mark = token[0]
        if mark in "([{":
            depth += 1
        elif mark in ")]}":
            depth -= 1
            if depth < 0:
                yield text[start : token.start()]
                return
        elif depth == 0 and mark in (",", " "):
            yield text[start : token.start()]
            start = token.end()
    if not opener:
        yield text[start:]


def unquote(value: str) -> str:
    quoted = len(value) >= 2 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if quoted else value
