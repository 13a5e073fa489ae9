"""Gives the later lines of a record, such as the frames of a stack, the rank of its first line."""

from logscope.analyses.browsing.lines import SHOWN_TEXT
from logscope.store import views
from logscope_parsers.registry import ANY_PREFIX

# What begins a record of a writer whose prefix is unknown: uvicorn, NCCL, a warning, a progress bar.
_OTHER_WRITER = r"\b(?:DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)[: ]|[0-9]: \w*Warning: |[0-9]%\|"


def with_inherited_ranks(lines: str) -> str:
    """SQL for the relation `lines`, where a line that begins no record has the rank of the last one
    that did. A traceback that the parser found to be no rank's begins a record."""
    begins = views.literal(f"{_OTHER_WRITER}|{ANY_PREFIX}")
    return f"""(
        SELECT * REPLACE (
            last_value(stated IGNORE NULLS) OVER (PARTITION BY source_id, tag ORDER BY pos) AS rank)
        FROM (
            SELECT *, CASE WHEN rank IS NOT NULL THEN rank
                WHEN unranked OR regexp_matches({SHOWN_TEXT}, {begins}) THEN '' END AS stated
            FROM {lines} LEFT JOIN (
                SELECT DISTINCT source_id, pos, true AS unranked FROM stack_frames
                WHERE format = 'traceback' AND rank IS NULL
            ) USING (source_id, pos)))"""
