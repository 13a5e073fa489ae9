"""Reads pickles of plain data. A pickle can run only what it names, and every name is refused."""

import io
import pickle
from contextlib import suppress
from typing import Any, NoReturn

from logscope_parsers.errors import BadInput


class _NoGlobals:
    def find_class(self, module: str, name: str) -> NoReturn:
        named = f"{module}.{name}"[:200]
        raise BadInput(f"it is a pickle that names the global {named!r}, so it was refused unrun")


class _Fast(_NoGlobals, pickle.Unpickler):
    pass


class _Inspectable(_NoGlobals, pickle._Unpickler):
    """The slow twin, which shows how far it got."""

    stack: list[Any]
    metastack: list[list[Any]]


class Damaged(BadInput):
    """A pickle ends early or is garbled."""


def load(data: bytes) -> object:
    # Only a buffered file is read in blocks, not an opcode at a time.
    return _run(_Fast(io.BufferedReader(io.BytesIO(data), len(data) + 1)))


def _run(unpickler: _Fast | _Inspectable) -> object:
    try:
        return unpickler.load()
    except BadInput:
        raise
    except Exception as error:  # noqa: BLE001 - garbled input can raise nearly anything
        raise Damaged(f"the pickle is cut short or damaged ({str(error)[:80]})") from None


def fragments(data: bytes) -> list[object]:
    """The values that a damaged pickle had built and not yet put together, in order."""
    unpickler = _Inspectable(io.BytesIO(data))
    with suppress(Damaged):
        _run(unpickler)
    return [value for level in (*unpickler.metastack, unpickler.stack) for value in level]
