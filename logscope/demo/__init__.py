"""The walk through the packaged samples. Each incident is a module with a `CHAPTER`."""

import importlib
import pkgutil
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    question: str
    command: str  # as typed after `logscope`, without --store


class Chapter(NamedTuple):
    title: str
    story: str
    steps: tuple[Step, ...]


def chapters() -> list[Chapter]:
    modules = pkgutil.iter_modules(__path__)
    return [importlib.import_module(f"{__name__}.{module.name}").CHAPTER for module in modules]


def samples_folder() -> Path:
    """Inside the package when it is installed, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "sample_logs"
    return installed if installed.is_dir() else package.parent / "sample_logs"
