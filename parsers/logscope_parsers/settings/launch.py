"""Launch commands, typed or traced by `set -x`, and the variables set for them."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

import regex

from logscope_parsers.engines.engine import Engine
from logscope_parsers.engines.known import ENGINES
from logscope_parsers.engines.quoting import is_quoted
from logscope_parsers.engines.rows import mark, settings
from logscope_parsers.formats import Context, LineFormat, Record
from logscope_parsers.frames import Row
from logscope_parsers.marks import Mark, Stage
from logscope_parsers.reading.reprs import fields
from logscope_parsers.settings.environment import is_relevant

_MAX_COMMAND_LINES = 200
_MAX_COMMAND_CHARS = 1 << 16
_VARIABLE = regex.compile(r"([A-Z][A-Z0-9_]*)=(.*)", regex.S)
_FLAG = regex.compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", regex.S)
_COMMANDS = "|".join(f"(?P<{name}>{engine.command})" for name, engine in ENGINES.items())


def _words(text: str) -> list[str]:
    """The words of one command, up to a pipe, a redirection or an unclosed quote."""
    lexer = shlex.shlex(text[:_MAX_COMMAND_CHARS], posix=True)
    lexer.whitespace_split = True
    words: list[str] = []
    with suppress(ValueError):
        for word in lexer:
            if regex.match(r"[0-9]?[|&;<>](?!masked>)", word):
                break
            words.append(word)
    return words


def _variables(words: list[str]) -> dict[str, str]:
    found = (match for word in words if (match := _VARIABLE.fullmatch(word)))
    return {match[1]: match[2] for match in found if is_relevant(match[1])}


def _arguments(engine: Engine, words: list[str]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    key = engine.positional
    for word in words:
        if flag := _FLAG.fullmatch(word):
            name, dot, field = flag[1].replace("-", "_").partition(".")
            key = engine.aliases.get(name, name) + dot + field
            values[key] = [] if flag[2] is None else [flag[2]]
        elif key:
            values.setdefault(key, []).append(word)
    return dict(pair for key, given in values.items() for pair in _settings(engine, key, given))


def _settings(engine: Engine, key: str, given: list[str]) -> Iterator[tuple[str, str]]:
    """One flag, in the keys that the engine logs it under."""
    if not given and engine.negation and key.startswith(engine.negation):
        yield key.removeprefix(engine.negation), "False"
    elif len(given) != 1:
        yield key, f"[{', '.join(given)}]" if given else "True"
    elif key.endswith("_config") and given[0].startswith("{") and (nested := fields(given[0])):
        yield from ((f"{key}.{field}", value) for field, value in nested.items())
    else:
        yield key, given[0]


def _command(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    before = record.message[: match.start("command")]
    if is_quoted(before) or before.lstrip().startswith("#"):
        return
    lines = [record.message[match.end() :].rstrip()]
    for later in context.following(record, _MAX_COMMAND_LINES):
        if not lines[-1].endswith("\\"):
            break
        lines.append(later.message.rstrip())
    earlier = (other.message.rstrip() for other in context.preceding(record, _MAX_COMMAND_LINES))
    lead = [*reversed(list(takewhile(lambda line: line.endswith("\\"), earlier))), before]
    engine = next(engine for name, engine in ENGINES.items() if match[name])
    arguments = _arguments(engine, _words(" ".join(line.rstrip("\\") for line in lines)))
    if not arguments or not any(" -" in f" {line}" for line in lines):
        return  # prose that names the command
    variables = _variables(_words(" ".join(line.rstrip("\\") for line in lead)))
    table, start = mark(Mark.START, Stage.LAUNCH)
    yield table, start | {"engine": engine.name}
    yield from settings(variables | arguments, "launch")


COMMAND = LineFormat(
    name="launch_command",
    trigger="|".join(engine.command.replace(r"\b", "") for engine in ENGINES.values()),
    pattern=rf".{{0,4000}}?(?P<command>{_COMMANDS})(?=\s)",
    build=_command,
    samples={
        "+ python3 -m sglang.launch_server --tp 4": {"kind": "start", "engine": "sglang"},
        "$ vllm serve m -tp 4": {"key": "tensor_parallel_size", "value": "4"},
        "$ vllm serve m --no-enable-prefix-caching": {
            "key": "enable_prefix_caching",
            "value": "False",
        },
        """$ vllm serve m -cc '{"cudagraph_mode": "NONE"}'""": {
            "key": "compilation_config.cudagraph_mode",
            "value": "NONE",
        },
        "+ trtllm-serve serve m --tp_size 2": {"key": "model", "value": "m"},
    },
)

TRACED_VARIABLE = LineFormat(
    name="launch_variable",
    trigger=r"\+ [A-Z][A-Z0-9_]+=|export [A-Z]",
    pattern=r"\s*(?:\++ (?:export )?|(?:\$ )?export )(?P<assignments>[A-Z][A-Z0-9_]*=.*)",
    build=lambda match, *_: settings(_variables(_words(match["assignments"])), "launch"),
    samples={"+ export NCCL_DEBUG=INFO": {"key": "NCCL_DEBUG", "value": "INFO"}},
)
