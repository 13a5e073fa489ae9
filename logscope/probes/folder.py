"""The run folder that a probe writes. Nothing that is already in it is ever replaced."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import IO

from logscope.errors import LogscopeError

Output = str | os.PathLike[str] | None


def choose(output: Output, probe: str) -> Path:
    return Path(f"probe-{probe}-{datetime.now():%Y%m%d-%H%M%S}" if output is None else output)


def create(folder: Path, stem: str, suffix: str) -> IO[str]:
    """Open `STEM.SUFFIX`, or `STEM-2.SUFFIX` if that is taken."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            with suppress(FileExistsError):
                name = stem if number == 1 else f"{stem}-{number}"
                return open(folder / f"{name}{suffix}", "x", encoding="utf-8")
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        raise LogscopeError(f"The run folder {folder} cannot be written: {cause}.") from None
    raise AssertionError("unreachable")


def declare(folder: Path, config: Mapping[str, object], **keys: str | None) -> None:
    """Write run.toml, unless the folder has one. `keys` are its name and baseline."""
    if (folder / "run.toml").exists():
        return
    lines = [*_assignments(keys), "[config]", *_assignments(config)]
    with create(folder, "run", ".toml") as file:
        file.write("# Recorded by a logscope probe. Add the settings under test to [config].\n")
        file.write("\n".join(lines).encode(errors="replace").decode() + "\n")


def _assignments(values: Mapping[str, object]) -> list[str]:
    return [
        f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in values.items()
        if value is not None
    ]
