"""Find out why an LLM inference server hung, returned garbage or slowed down, and prove the fix.

The names here are the public API. Every submodule is internal, and may change.
"""

__version__ = "0.2.0"

from logscope.api import Store, diagnose, ingest, open
from logscope.checks.verdict import Outcome, Verdict
from logscope.errors import LogscopeError
from logscope.evidence import Evidence
from logscope.ingestion.summary import FileRead, IngestSummary, Skipped

__all__ = [
    "Evidence",
    "FileRead",
    "IngestSummary",
    "LogscopeError",
    "Outcome",
    "Skipped",
    "Store",
    "Verdict",
    "diagnose",
    "ingest",
    "open",
]
