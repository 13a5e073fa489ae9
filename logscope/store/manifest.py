"""The manifest: the list of files that make up one generation of the store."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from typing import Any

from logscope.errors import LogscopeError
from logscope.store.folder import Folder

FORMAT = 1
NAME = "manifest.json"
REMEDY = "Restore it from a copy, or ingest the files again into a new --store."


class StoreChanged(LogscopeError):
    """A listed file cannot be read: the store is damaged, or a writer has long moved on."""


@dataclass
class Manifest:
    format: int = FORMAT
    generation: int = 0
    written_by: str = ""
    next_source_id: int = 1
    # name -> {version, files: [{path, crc32}]}. The files of fact tables are listed in `parts`.
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    retired: dict[str, float] = field(default_factory=dict)

    def files(self, table: str) -> list[dict[str, Any]]:
        return list(self.tables.get(table, {}).get("files", []))

    def version(self, table: str) -> int | None:
        return self.tables[table]["version"] if table in self.tables else None

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()


def read_manifest(folder: Folder) -> Manifest | None:
    """The current manifest; None if there is no store there."""
    where = folder.locate(NAME)
    try:
        content = json.loads(folder.read(NAME))
        if content["format"] > FORMAT:
            raise LogscopeError(
                f"{where}: this store has format {content['format']}, from a newer release "
                f"({content.get('written_by')}); this one reads format {FORMAT}. Upgrade logscope."
            )
        manifest = Manifest(**{name: content[name] for name in Manifest.__dataclass_fields__})
        for name in manifest.tables:
            int(manifest.version(name) or 0)
            [(file["path"], file["crc32"]) for file in manifest.files(name)]
    except FileNotFoundError:
        if not folder.has_data():
            return None
        raise LogscopeError(f"{where} is missing, beside the store's data. {REMEDY}") from None
    except OSError as error:
        raise LogscopeError(f"{where}: {error.strerror or error}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LogscopeError(f"{where} is damaged: it is not a manifest. {REMEDY}") from None
    return manifest


def read_checked(folder: Folder, path: str, crc32: int) -> bytes:
    """A file's bytes. Parquet readers do not notice a flipped bit, so the checksum is ours."""
    try:
        content = folder.read(path)
    except FileNotFoundError:
        raise damaged(folder.locate(path), "it is missing") from None
    if zlib.crc32(content) != crc32:
        raise damaged(folder.locate(path), "its checksum is wrong")
    return content


def damaged(where: str, cause: str) -> StoreChanged:
    irreplaceable = any(f"/data/{table}/" in where for table in ("sources", "parts", "choices"))
    remedy = REMEDY if irreplaceable else "`logscope ingest --reparse` repairs the store."
    return StoreChanged(f"{where} is damaged: {cause}. {remedy}")
