"""Folders of sources, which are absolute POSIX paths, URLs, or those of uploads."""

import re
from collections.abc import Container, Iterable, Iterator
from os.path import commonprefix

_UPLOAD = re.compile(r"<upload-([0-9]+)>")


def upload_folder(number: int) -> str:
    """The folder that stands for the files of one upload, which have no path of their own."""
    return f"<upload-{number}>"


def upload_number(path: str) -> int | None:
    found = _UPLOAD.match(path)
    return int(found[1]) if found else None


def folder_name(folder: str) -> str:
    """A folder's last part, as it stands in a run's name."""
    name = folder.rpartition("/")[2]
    return name.strip("<>") if upload_number(name) else name


def ancestors(folder: str) -> Iterator[str]:
    """The folder itself, then each above it."""
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def nearest_folder(folder: str, among: Container[str]) -> str | None:
    """The folder, or the nearest above it, that is among the given ones."""
    return next((above for above in ancestors(folder) if above in among), None)


def common_folder(folders: Iterable[str]) -> str:
    return "/".join(commonprefix([folder.split("/") for folder in folders]))
