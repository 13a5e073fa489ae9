"""Folders of sources, which are absolute POSIX paths or URLs."""

from collections.abc import Iterable, Iterator
from os.path import commonprefix


def ancestors(folder: str) -> Iterator[str]:
    """The folder itself, then each above it."""
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def common_folder(folders: Iterable[str]) -> str:
    return "/".join(commonprefix([folder.split("/") for folder in folders]))
