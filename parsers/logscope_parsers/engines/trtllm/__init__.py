"""TensorRT-LLM server logs."""

from logscope_parsers.formats import Formats

FORMATS = Formats()
