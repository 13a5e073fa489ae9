"""Named queries. Each file states its question and its grain, and runs as it is in `logscope sql`."""

from functools import cache
from pathlib import Path


@cache
def load(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
