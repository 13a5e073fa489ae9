"""Lists the public surface, which later releases must keep: python -m tools.surface

It rewrites tests/compatibility/surface.txt, and only ever adds to it.
"""

import inspect
import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import fields, is_dataclass
from pathlib import Path

import logscope
import logscope.probes
from logscope.checks import rules
from logscope.cli import main
from logscope.demo import samples_folder
from logscope.ingestion.summary import FileRead, IngestSummary
from logscope.store.tables import TABLES
from logscope.store.views import JOINED
from tools.reference import commands

FILE = Path(__file__).parents[1] / "tests" / "compatibility" / "surface.txt"
_JSON = (
    "runs",
    "diff a-baseline a-fix",
    "capture",
    "hangs",
    "corruption",
    "throughput",
    "streams",
    "diagnose",
    "verify",
)
_OPEN_MAPPINGS = ("numbers", "by_detector")  # their keys depend on the data


def surface(store: str) -> set[str]:
    """`store` holds the samples."""
    return {*_command_line(), *_tables(), *_python(), *_json(store)}


def _command_line() -> Iterator[str]:
    yield from (f"check {name}" for name in rules.names())
    for name, command in commands():
        yield f"command {name}"
        flags = (flag for parameter in command.params for flag in parameter.opts)
        yield from (f"command {name} {flag}" for flag in flags if flag.startswith("-"))


def _tables() -> Iterator[str]:
    for table in TABLES.values():
        if table.public:
            columns = table.columns + (JOINED if table.kind == "fact" else ())
            yield from (f"table {table.name}.{column.name} {column.type}" for column in columns)


def _python() -> Iterator[str]:
    named = [
        (f"{m.__name__}.{n}", getattr(m, n)) for m in (logscope, logscope.probes) for n in m.__all__
    ]
    for name, value in [*named, ("IngestSummary", IngestSummary), ("FileRead", FileRead)]:
        members = {name: value}
        if inspect.isclass(value):
            members |= {
                f"{name}.{key}": item
                for key, item in vars(value).items()
                if not key.startswith("_")
            }
            members |= {
                f"{name}.{field.name}": None
                for field in (fields(value) if is_dataclass(value) else ())
            }
        for key, member in members.items():
            yield f"python {key}"
            if inspect.isfunction(member) or (
                inspect.isclass(member) and key.startswith("logscope.probes")
            ):
                arguments = inspect.signature(member).parameters
                yield from (
                    f"python {key}({argument})" for argument in arguments if argument != "self"
                )


def _json(store: str) -> Iterator[str]:
    for words in (*(command.split() for command in _JSON), ["ingest", str(samples_folder())]):
        with (
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()),
            suppress(SystemExit),
        ):
            main([*words, "--store", store, "--format", "json"])
        yield from (f"json {words[0]} {key}" for key in _keys(json.loads(out.getvalue()), ""))


def _keys(value: object, above: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{above}[]")
    elif isinstance(value, dict) and not above.endswith(_OPEN_MAPPINGS):
        for key, item in value.items():
            yield f"{above}.{key}"
            yield from _keys(item, f"{above}.{key}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        logscope.ingest(samples_folder(), scratch)
        kept = set(FILE.read_text().splitlines()) if FILE.exists() else set()
        FILE.write_text("".join(f"{line}\n" for line in sorted(kept | surface(scratch))))
