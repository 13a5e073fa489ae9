"""Lists the public surface, which later releases must keep: python -m tools.surface

It rewrites tests/compatibility/surface.txt, and only ever adds to it. Each line is one promise, so
a change that breaks no caller adds lines, and one that does takes a line away.
"""

import inspect
import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import fields
from pathlib import Path

import logscope
import logscope.probes
from logscope.checks import rules
from logscope.cli import main
from logscope.demo import samples_folder
from logscope.review.registry import ANALYSES
from logscope.store.tables import TABLES
from logscope.store.views import documented
from logscope.thresholds import Thresholds
from tools.reference import commands
from tools.samples.sglang import ServerLog

FILE = Path(__file__).parents[1] / "tests" / "compatibility" / "surface.txt"
_QUESTIONS = ("runs", "diagnose", *ANALYSES)
_PAIR = ("a-baseline", "a-fix")
_OPEN_MAPPINGS = ("numbers", "by_detector")  # their keys depend on the data
_JSON_TYPES = {
    bool: "bool",
    int: "number",
    float: "number",
    str: "text",
    list: "list",
    dict: "object",
}


def surface(store: str) -> set[str]:
    """`store` holds the samples."""
    opened = logscope.open(store)
    return {*command_line(), *python(), *tables(opened), *frames(opened), *_json(store)}


def command_line() -> Iterator[str]:
    yield from (f"check {name}" for name in rules.names())
    yield from (f"threshold {threshold.name}" for threshold in fields(Thresholds))
    for name, command in commands():
        yield f"command {name}"
        for parameter in command.params:
            flags = [flag for flag in parameter.opts if flag.startswith("-")]
            for spelling in flags or [parameter.metavar.strip("[.]").split()[0]]:
                yield f"command {name} {spelling}"
            lead = f"command {name} {(flags or [spelling])[0]}"
            yield from (f"{lead} {choice}" for choice in getattr(parameter.type, "choices", ()))
            if parameter.multiple or parameter.nargs == -1:
                yield f"{lead} repeats"
            if not (flags or parameter.required):
                yield f"{lead} optional"


def tables(store: logscope.Store) -> Iterator[str]:
    """The documented columns, as a query really gives them."""
    public = [table for table in TABLES.values() if table.public]
    described = store.sql(
        " UNION ALL ".join(
            f"SELECT '{table.name}', column_name, column_type FROM (DESCRIBE {table.name})"
            for table in public
        )
    )
    promised = {(table.name, column.name) for table in public for column in documented(table)}
    for table, column, kind in described.rows():
        if (table, column) in promised:
            yield f"table {table}.{column} {kind}"


def frames(store: logscope.Store) -> Iterator[str]:
    given = {verb: getattr(store, verb)() for verb in _QUESTIONS} | {"diff": store.diff(*_PAIR)}
    for verb, frame in given.items():
        yield from (
            f"frame {verb}.{name} {kind.base_type()}" for name, kind in frame.schema.items()
        )


def python() -> Iterator[str]:
    for module in (logscope, logscope.probes):
        for name in module.__all__:
            yield from _member(f"{module.__name__}.{name}", getattr(module, name))


def _member(name: str, value: object) -> Iterator[str]:
    yield f"python {name}"
    if inspect.isfunction(value):
        yield from _arguments(name, value)
    elif inspect.isclass(value):
        members = {**getattr(value, "__dataclass_fields__", {}), **vars(value)}
        for key, member in members.items():
            if not key.startswith("_"):
                yield from _member(f"{name}.{key}", member)
        if name.startswith("logscope.probes."):  # the only classes that users construct
            yield from _arguments(name, value.__init__)


def _arguments(name: str, function) -> Iterator[str]:
    arguments = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, argument in enumerate(arguments, 1):
        lead = f"python {name}({argument.name})"
        yield lead
        if argument.kind == argument.POSITIONAL_OR_KEYWORD:
            yield f"{lead} at {position}"
        if argument.default is not argument.empty:
            yield f"{lead} optional"


def _json(store: str) -> Iterator[str]:
    for words in (*([question] for question in _QUESTIONS), ["diff", *_PAIR], ["verify"]):
        yield from _document(store, *words)
    # What writes gets a store of its own, and input that fills every part of its answer.
    with tempfile.TemporaryDirectory() as scratch:
        logs, store = Path(scratch, "logs"), f"{scratch}/store"
        ServerLog().boot().write(logs / "server.log")
        (logs / "core").write_bytes(bytes(4096))
        yield from _document(store, "ingest", str(logs))
        yield from _document(store, "ingest", "--check")
        yield from _document(store, "ingest", "--reparse")
        yield from _document(store, "remove", "logs")


def _document(store: str, *words: str) -> Iterator[str]:
    with (
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()),
        suppress(SystemExit),
    ):
        main([*words, "--store", store, "--format", "json"])
    return (f"json {words[0]} {key}" for key in _keys(json.loads(out.getvalue()), ""))


def _keys(value: object, above: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{above}[]")
    elif isinstance(value, dict) and not above.endswith(_OPEN_MAPPINGS):
        for key, item in value.items():
            yield f"{above}.{key}"
            if item is not None:
                yield f"{above}.{key} {_JSON_TYPES[type(item)]}"
            yield from _keys(item, f"{above}.{key}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        logscope.ingest(samples_folder(), scratch)
        kept = set(FILE.read_text().splitlines()) if FILE.exists() else set()
        FILE.write_text("".join(f"{line}\n" for line in sorted(kept | surface(scratch))))
