"""The engines that logscope knows."""

from logscope_parsers.engines import sglang
from logscope_parsers.engines.engine import Engine

ENGINES: dict[str, Engine] = {engine.name: engine for engine in (sglang.ENGINE,)}
