"""Environment files, and the output of `env` or `export -p`."""

import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.engines.rows import settings
from logscope_parsers.engines.vocabulary import phrase_text
from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.frames import Output, from_rows
from logscope_parsers.reading.document import Document
from logscope_parsers.settings import shell

_MAX_CHARS = 4 << 20
_ASSIGNMENT = regex_compile(
    r"""[ \t]*+(?i:export[ ]++|declare[ ]-x[ ]|set[ ])?(?P<key>[A-Za-z_]\w*+)[ \t]*+=
        (?:[ \t]++(?!\#))?+
        (?:"(?P<value>(?:[^"\\]|\\.)*+)"|'(?P<value>[^']*+)'|(?P<value>.*?))
        (?:[ \t]*+;|[ \t]++\\)?(?:[ \t]++\#.*)?[ \t]*+""",
    regex.X,
)
# One `export` may set several variables. In the output of `env`, the same text is one value.
_NEXT_EXPORT = regex_compile(
    r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|[ \t]\#.*)(*SKIP)(*FAIL)
        |(?<!export)(?:;[ ]*+export)?[ ]++(?=[A-Za-z_]\w*+=)""",
    regex.X,
)
_UNSETS = regex_compile(r"[ \t]*+(?:export .*[;&] *)?(?:unset|export -n) ")
# Every shell sets these, and no hand-written file does: with them, an absent variable is unset.
_SHELL_VARIABLES = {"HOME", "PWD", "SHLVL", "HOSTNAME", "_"}
# A whole environment holds keys under any name, so only these variables are taken from one.
_RELEVANT = regex_compile(phrase_text("relevant_variable"))
_LOG_LINE = regex_compile(r"(?m)^\[\d|launch_server| serve |\d\d:\d\d:\d\d\b.*\] ")


def is_relevant(variable: str) -> bool:
    """Whether a variable found in a whole environment may become config."""
    return bool(_RELEVANT.fullmatch(variable))


def _lines(text: str) -> list[str]:
    return regex.split(r"\r\n|[\n\r\0]", text)


def _recognise(document: Document) -> bool:
    named = "env" in document.name.lower().split(".")
    if not named and _LOG_LINE.search(document.head_text):
        return False
    lines = [line for line in _lines(document.head_text) if line.strip()[:1] not in ("", "#")]
    keys = [next(iter(values)) for line in lines[:400] if (values := _values(line[:2000]))]
    if named:
        return len(keys) * 2 > len(lines[:400]) or document.name.lower().endswith(".env")
    return sum(key.isupper() for key in keys) > 0.8 * len(lines[:400])


def _values(line: str) -> dict[str, str]:
    """The variables that a line sets or unsets."""
    if _UNSETS.match(line):
        commands = shell.commands(line)
        return {name: value for words in commands for name, value in shell.exports(words).items()}
    statements = _NEXT_EXPORT.split(line) if line.lstrip().startswith("export ") else [line]
    return {
        match["key"]: match["value"] for match in map(_ASSIGNMENT.fullmatch, statements) if match
    }


def _parse(document: Document) -> Output:
    found = [
        (number, key, value)
        for number, line in enumerate(_lines(document.text(_MAX_CHARS)), 1)
        for key, value in _values(line[:4000]).items()
    ]
    if not found:
        raise BadInput("it has no line of the form NAME=value")
    keys = {key for _, key, _ in found}
    complete = "PATH" in keys and bool(keys & _SHELL_VARIABLES)
    rows = [
        (table, values | {"line_no": number})
        for number, key, value in found
        if not complete or is_relevant(key) or key == "PATH"
        for table, values in settings({key: value}, "env" if complete else "env-file")
    ]
    return from_rows(rows)


ENVIRONMENT = DocumentFormat("environment", "settings", _recognise, _parse)
