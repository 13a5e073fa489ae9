"""Tells a record from a quotation of one: prompts and shell commands can imitate any log line."""

from logscope_parsers.deferred import regex_compile

_OPENS_STRING = regex_compile(r"""(?:[=:(\[,] ?|grep[\w -]{0,20} )['"]""")
_ESCAPES = regex_compile(r"\\.")
_STRINGS = regex_compile(r"""'[^']*+'|"[^"]*+\"""")


def is_quoted(before: str) -> bool:
    """Whether whatever follows `before`, the text ahead of it on its line, is inside a string."""
    if not (opened := _OPENS_STRING.search(before)):
        return False
    rest = _STRINGS.sub("", _ESCAPES.sub("", before[opened.end() - 1 :]))
    return "'" in rest or '"' in rest
