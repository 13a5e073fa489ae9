"""Model responses and benchmark results."""

from logscope_parsers.formats import Formats
from logscope_parsers.responses import benchmarks, csv_files, json_files, request_log

FORMATS = Formats(
    text=(*benchmarks.FORMATS.text, request_log.REQUEST_LOG),
    documents=(*benchmarks.FORMATS.documents, json_files.JSON_RESPONSES, csv_files.CSV_RESPONSES),
)
