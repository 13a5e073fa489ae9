"""Launch commands, typed or traced by `set -x`, and the variables set for them."""

from collections.abc import Iterator, Mapping
from itertools import takewhile

import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.engines.engine import Engine
from logscope_parsers.engines.known import ENGINES
from logscope_parsers.engines.rows import mark, settings
from logscope_parsers.formats import Context, LineFormat, Record
from logscope_parsers.frames import Row
from logscope_parsers.marks import Mark, Stage
from logscope_parsers.reading.reprs import fields
from logscope_parsers.settings import quoted_commands, shell
from logscope_parsers.settings.environment import is_relevant

_NEAR_LINES = 200  # how far a command's own lines, variables and warnings are looked for
_INTRODUCTION_LINES = 10
_FLAG = regex_compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", regex.S)
_COMMANDS = "|".join(f"(?P<{name}>{engine.command})" for name, engine in ENGINES.items())
_LAUNCH = regex_compile(_COMMANDS)
_SETS_VARIABLES = regex_compile(r"=|\b(?:export|unset) ")
# A usage line has these in place of values, and a request for help starts no server.
_STARTS_NOTHING = regex_compile(r" (?:<(?!masked>)[\w -]+>|\[(?:-|options\])|--help\b|-h(?!\S))")
_RENAMED = regex_compile(r"'--([\w-]+)' is deprecated\b.* Use '--([\w-]+)' instead")
# A traced command that may start a server without showing it: a script, or a program's launcher.
_STARTS_A_SCRIPT = regex_compile(
    r"(?!.*(?:bench|client|eval|test))\S*(?:sh|python[0-9.]*|run|exec|nohup|ray|\.py)(?!\S)"
)


def _relevant(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if is_relevant(name)}


def _arguments(engine: Engine, words: list[str], renamed: Mapping[str, str]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    key = engine.positional
    for word in words:
        if flag := _FLAG.fullmatch(word):
            name, dot, field = renamed.get(flag[1], flag[1]).replace("-", "_").partition(".")
            key = engine.aliases.get(name, name) + dot + field
            values[key] = [] if flag[2] is None else [flag[2]]
        elif key:
            values.setdefault(key, []).append(word)
    return dict(pair for key, given in values.items() for pair in _settings(engine, key, given))


def _settings(engine: Engine, key: str, given: list[str]) -> Iterator[tuple[str, str]]:
    """One flag, in the keys that the engine logs it under."""
    is_object = len(given) == 1 and given[0].startswith("{") and regex.fullmatch(engine.nested, key)
    if not given and engine.negation and key.startswith(engine.negation):
        yield key.removeprefix(engine.negation), "False"
    elif len(given) != 1:
        yield key, f"[{', '.join(given)}]" if given else "True"
    elif is_object and (nested := fields(given[0])):
        yield from ((f"{key}.{field}", value) for field, value in nested.items())
    else:
        yield key, given[0]


def _goes_on(line: str) -> bool:
    return line.endswith("\\") and not line.lstrip().startswith("#")


def _joined(lines: list[str]) -> str:
    return " ".join(line.rstrip("\\") for line in lines)


def _command(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    above = list(context.preceding(record, _NEAR_LINES))
    own = list(takewhile(_goes_on, (other.message.rstrip() for other in above)))
    before = _joined([*reversed(own), record.message[: match.start("command")]])
    above = above[len(own) :]
    introduction = (other.message.rstrip() for other in above[:_INTRODUCTION_LINES])
    lead = quoted_commands.shell_text(before, introduction)
    if lead is None:
        return
    below = [later.message.rstrip() for later in context.following(record, _NEAR_LINES)]
    lines = [record.message[match.end() :].rstrip(), *below]
    text = _joined(lines[: 1 + len(list(takewhile(_goes_on, lines)))])
    words = shell.commands(text)[0]
    if _STARTS_NOTHING.search(text) or not _are_arguments(words, quoted_commands.is_marked(before)):
        return
    engine = next(engine for name, engine in ENGINES.items() if match[name])
    renamed = dict(
        _RENAMED.findall("\n".join(line[:500] for line in below if "deprecated" in line))
    )
    table, start = mark(Mark.START, Stage.LAUNCH)
    yield table, start | {"engine": engine.name}
    yield from settings(_variables(above, lead) | _arguments(engine, words, renamed), "launch")


def _are_arguments(words: list[str], is_marked: bool) -> bool:
    """Whether the words after a program's name are its arguments, and not the rest of a sentence."""
    positional = list(takewhile(lambda word: not _FLAG.fullmatch(word), words))
    has_flags = len(positional) < len(words)
    return len(positional) <= 1 and bool(has_flags or (positional and is_marked))


def _variables(above: list[Record], lead: str) -> dict[str, str]:
    """The variables of a command, from its own line and from those since a server last logged."""
    environment = shell.Environment()
    lines = [other.message.rstrip() for other in takewhile(lambda other: not other.head, above)]
    for at, line in reversed(list(enumerate(lines))):
        depth = shell.trace_depth(line)
        if depth or (
            _SETS_VARIABLES.search(line)
            and not quoted_commands.is_introduced_as_text(lines[at + 1 :][:_INTRODUCTION_LINES])
        ):
            for words in shell.commands(shell.without_prompt(line)[:4000]):
                environment.run(words, depth)
    *earlier, own = shell.commands(lead)
    for words in earlier:
        environment.run(words, 0)
    return _relevant(environment.of_command(own))


def _exported(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    above = (other.message.rstrip() for other in context.preceding(record, _INTRODUCTION_LINES))
    if shell.trace_depth(record.message) or not quoted_commands.is_introduced_as_text(above):
        commands = shell.commands(shell.without_prompt(record.message))
        values = {name: value for words in commands for name, value in shell.exports(words).items()}
        yield from settings(_relevant(values), "launch")


def _traced(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    """An assignment is for the next command. A launch command reads those of its own itself."""
    values = _relevant(shell.assignments(shell.commands(match["assignments"])[0]))
    if not values:
        return
    later = takewhile(lambda other: not other.head, context.following(record, _NEAR_LINES))
    traced = (other.message for other in later if other.message.lstrip().startswith("+"))
    first = next(
        (x for x in map(shell.without_prompt, traced) if not regex.match(r"\w+=", x)), None
    )
    if first is None or (
        _STARTS_A_SCRIPT.match(first) and not _LAUNCH.search("\n".join((first, *traced)))
    ):
        yield from settings(values, "launch")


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

EXPORTED_VARIABLE = LineFormat(
    name="launch_export",
    trigger=r"export (?:-n )?[A-Z]|unset (?:-v )?[A-Z]",
    pattern=r"\s*(?:\++ |\$ |\S+@\S+[$#%] )?(?:export|unset) ",
    build=_exported,
    samples={
        "+ export NCCL_DEBUG=INFO": {"key": "NCCL_DEBUG", "value": "INFO"},
        "$ unset NCCL_DEBUG": {"key": "NCCL_DEBUG", "value": "unset"},
    },
)

TRACED_VARIABLE = LineFormat(
    name="launch_variable",
    trigger=r"\+ [A-Z][A-Z0-9_]+=",
    pattern=r"\s*\++ (?P<assignments>[A-Z][A-Z0-9_]*=.*)",
    build=_traced,
    samples={"+ NCCL_DEBUG=INFO\n+ bash serve.sh": {"key": "NCCL_DEBUG", "value": "INFO"}},
)
