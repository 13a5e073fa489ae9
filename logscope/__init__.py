"""Find out why an LLM inference server hung, returned garbage or slowed down, and prove the fix.

The names here are the public API. Every submodule is internal, and may change.
"""

__version__ = "0.1.0"

from logscope.api import Store, diagnose, ingest, open
from logscope.checks.verdict import Outcome, Verdict
from logscope.errors import LogscopeError
from logscope.evidence import Evidence

__all__ = ["Evidence", "LogscopeError", "Outcome", "Store", "Verdict", "diagnose", "ingest", "open"]
