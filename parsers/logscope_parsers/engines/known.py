"""The engines that logscope knows."""

from logscope_parsers.engines import sglang, trtllm, vllm
from logscope_parsers.engines.engine import Engine

ENGINES: dict[str, Engine] = {
    engine.name: engine for engine in (sglang.ENGINE, vllm.ENGINE, trtllm.ENGINE)
}
