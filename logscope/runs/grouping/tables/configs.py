"""The rows of `configs`. There are hundreds for each boot, so they are kept as columns."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import xxhash

from logscope.runs.grouping.config import ResolvedConfig
from logscope.runs.grouping.records import Source
from logscope.runs.settings import comparable, is_identity


@dataclass
class ConfigRows:
    origins: list[dict[str, Any]] = field(default_factory=list)  # the columns that many rows share
    origin_at: list[int] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    overrides: list[str | None] = field(default_factory=list)

    def add(
        self, config: ResolvedConfig, owner: dict[str, Any], sources: dict[int, Source]
    ) -> None:
        last = None
        for record in config.stated_by.values():
            if record is not last:
                last, source = record, sources[record.source_id]
                cited = {"path": source.path, "line_no": source.cite(record.line_no)}
                origin = owner | {"origin": record.origin}
                self.origins.append(origin if record.origin == "--set" else origin | cited)
                at = len(self.origins) - 1
            self.origin_at.append(at)
        self.keys += config.values
        self.values += config.values.values()
        self.overrides += map(config.overrides.get, config.values)


def config_digest(config: ResolvedConfig) -> str:
    values = config.values
    items = ", ".join(filter(None, (_digested(key, values[key]) for key in sorted(values))))
    return xxhash.xxh3_64_hexdigest(f"[{items}]".encode()) if items else ""


@lru_cache(maxsize=1 << 13)
def _digested(key: str, value: str) -> str | None:
    return None if is_identity(key) else repr((key, comparable(value)))
