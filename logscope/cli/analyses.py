"""The command of each analysis in the registry."""

from collections.abc import Callable
from dataclasses import asdict, make_dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from logscope.cli.options import AllOption, Reading, RunsOption, TableFormat, TableFormatOption
from logscope.cli.output import show_answer, show_rows, warn
from logscope.cli.parameters import Argument, Option
from logscope.review import registry
from logscope.review.registry import ANALYSES, PATHS, presentation

if TYPE_CHECKING:
    from logscope.render.blocks import Block
    from logscope.store.snapshot import Snapshot


def command_of(name: str) -> Callable[..., None]:
    analysis = ANALYSES[name]
    own_options = make_dataclass("Options", map(_parameter, analysis.options))

    def command(
        *,
        run: RunsOption = None,
        own: own_options,  # type: ignore[valid-type]
        all: AllOption = False,
        reading: Reading,
        format: TableFormatOption = TableFormat.TABLE,
    ) -> None:
        given = {key: value for key, value in asdict(own).items() if value is not None}
        _answer(name, run or [], given, reading, format)

    command.__doc__ = f"{analysis.help}\n\nExample: logscope {analysis.example}"
    return command


def _parameter(option: registry.Option) -> tuple[str, object, None]:
    declare = Argument if option.positional else Option
    declared = declare(metavar=option.metavar, help=option.help)
    return option.name, Annotated[option.kind | None, declared], None


def _answer(
    name: str, runs: list[str], options: dict[str, Any], reading: Reading, format: TableFormat
) -> None:
    shown, paths = presentation(name), options.pop(PATHS.name, None)

    def ask(store: "Snapshot") -> tuple[object, list["Block"]]:
        found = shown.find(store, runs, **options)
        return found, list(shown.blocks(found)) if format == TableFormat.TABLE else []

    if paths:
        from logscope.ingestion.temporary import read_paths

        found, blocks = reading.without_store(partial(read_paths, paths, ask))
    else:
        found, blocks = reading.ask(ask)
    if format != TableFormat.TABLE and shown.warning and (warning := shown.warning(found)):
        warn(warning)
    if format == TableFormat.JSON and shown.document:
        show_answer(format, shown.document(found), blocks)
    else:
        show_rows(format, list(shown.columns), shown.records(found), blocks)
