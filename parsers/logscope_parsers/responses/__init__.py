"""Model responses and benchmark results."""

from logscope_parsers.formats import Formats
from logscope_parsers.responses import benchmarks, json_files, request_log, table_files

FORMATS = Formats(
    text=(*benchmarks.FORMATS.text, request_log.REQUEST_LOG),
    documents=(*benchmarks.FORMATS.documents, json_files.JSON_RESPONSES, *table_files.FORMATS),
)
